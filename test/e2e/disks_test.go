//go:build e2e

package e2e

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("Disks", Ordered, startFirst, func() {
	var r *rig
	nodes, volumes := map[string]rigNode{}, map[string]string{}
	// kept holds every disk that is the user's.
	var kept []string

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.featureGates.nodeRepair=true", "settings.repairToleration=10s"}})
		r.apply(nodeClass("default"))
		for _, p := range []pool{{name: "normal"}, {name: "grace", template: "terminationGracePeriod: 5s"}, {name: "repair"}} {
			var w workload
			w, volumes[p.name] = r.withVolume(p.name)
			r.scenario(p, w)
		}
		for _, name := range []string{"by-hand", "promoted", "crash"} {
			r.scenario(pool{name: name}, workload{})
		}
		for _, name := range []string{"normal", "grace", "repair", "by-hand", "promoted", "crash"} {
			nodes[name] = r.awaitNode(name)
		}
	})

	It("labels the root disk in the create request", func() {
		node := nodes["normal"]
		Expect(node.server.Disks[0].Labels).To(HaveKeyWithValue(v1alpha1.ServerLabelClusterID, r.clusterID))
		Expect(r.sim.CallsTo(http.MethodPut, "/storage/*")).To(BeEmpty())
	})

	It("keeps a volume that is still attached after an expired grace period, a repair or a collection", func() {
		root := nodes["normal"].server.Disks[0]
		attachedClone := r.sim.SeedDisk(simulator.Disk{Title: "attached clone", Labels: root.Labels})
		Expect(r.sim.AttachDisk(nodes["normal"].server.UUID, attachedClone)).To(Succeed())
		kept = append(lo.Values(volumes), attachedClone, r.attachVolume(nodes["normal"].server),
			r.sim.SeedDisk(simulator.Disk{Title: "clone", Labels: root.Labels}),
			r.sim.SeedDisk(simulator.Disk{Title: root.Title, Labels: root.Labels, Type: simulator.DiskBackup, Origin: root.UUID}),
			r.sim.SeedDisk(simulator.Disk{Title: root.Title, Labels: root.Labels, Type: simulator.DiskTemplate}),
		)
		r.nameInVolume(nodes["promoted"].rootDisk())
		orphan := r.seed("orphan", r.clusterID, "orphan")
		kept = append(kept, r.attachVolume(orphan), nodes["promoted"].rootDisk())

		r.Volumes.BlockDetach(true)
		for _, name := range []string{"normal", "grace", "promoted"} {
			r.remove(new(nodes[name].claim))
		}
		Expect(r.Nodes.KillKubelet(r.ctx, nodes["repair"].name())).To(Succeed())
		Expect(r.sim.DeleteServer(nodes["by-hand"].server.UUID)).To(Succeed())
		for _, root := range []string{nodes["grace"].rootDisk(), orphan.Disks[0].UUID, nodes["repair"].rootDisk()} {
			Eventually(r.exists).WithArguments(root).Should(BeFalse())
			r.expectUntouched(kept...)
		}
	})

	It("keeps volumes through a normal termination, which waits for them to detach", func() {
		Expect(r.exists(nodes["normal"].server.UUID)).To(BeTrue())
		r.Volumes.BlockDetach(false)
		for name, volume := range volumes {
			replacement := r.awaitReplaced(nodes[name])
			Expect(replacement.server.Disks).To(ContainElement(HaveField("UUID", volume)))
		}
		r.expectUntouched(kept...)
	})

	It("removes the root disk of a server that was deleted by hand", func() {
		r.awaitReplaced(nodes["by-hand"])
	})

	It("keeps a root disk that a PersistentVolume names, and says so", func() {
		r.awaitEvent("RootDiskKept", nodes["promoted"].rootDisk()+".*PersistentVolume")
		Eventually(r.claimOf).WithArguments(nodes["promoted"]).Should(BeNil())
		r.expectUntouched(nodes["promoted"].rootDisk())
	})

	It("leaks nothing in a crash between a server and its disk, and collects no look-alike afterwards", func() {
		r.sim.Inject(simulator.Fault{Method: http.MethodDelete, Path: "/storage/*", Status: http.StatusConflict, Code: "STORAGE_STATE_ILLEGAL"})
		orphan := r.seed("crash-orphan", r.clusterID, "crash-orphan")
		r.remove(new(nodes["crash"].claim))
		Eventually(func() bool { return r.exists(orphan.UUID) || r.exists(nodes["crash"].server.UUID) }).Should(BeFalse())
		r.Controller.Kill()
		Expect(r.exists(orphan.Disks[0].UUID) && r.exists(nodes["crash"].rootDisk())).To(BeTrue())

		By("adding disks that only their use tells from orphans")
		loose := func(name string) string {
			server := r.seed(name, r.clusterID, name)
			Expect(r.sim.DeleteServer(server.UUID)).To(Succeed())
			return server.Disks[0].UUID
		}
		inVolume, attached := loose("in-volume"), loose("attached")
		r.nameInVolume(inVolume)
		Expect(r.sim.AttachDisk(r.sim.SeedServer(simulator.Server{Hostname: "rescue"}), attached)).To(Succeed())
		// A clone that also has the original's title differs from it only by being made later.
		root := nodes["grace"].server.Disks[0]
		lateClone := r.sim.SeedDisk(simulator.Disk{Title: root.Title, Labels: root.Labels, Created: root.Created.Add(3 * time.Minute)})
		kept = append(kept, inVolume, attached, lateClone)

		r.sim.ClearFaults()
		r.restart()
		r.awaitReplaced(nodes["crash"])
		Eventually(r.exists).WithArguments(orphan.Disks[0].UUID).Should(BeFalse())
		Eventually(r.metric("orphans", "resource", "disk", "state", "kept")).Should(BeEquivalentTo(6))
		r.expectUntouched(kept...)
	})
})
