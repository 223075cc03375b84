//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// rig is a bed for the reliability specs. Each scenario in it has a NodePool and a workload of one name, so that several
// can run side by side.
type rig struct {
	*bed
	sim       *simulator.Simulator
	clusterID string
}

const (
	// rigKeep is a disruption block under which only a fault or drift removes a node.
	rigKeep = `consolidateAfter: Never, budgets: [{nodes: "100%"}]`
	// rigSpot are the requirements of a pool that prefers spot servers, which only fi-hel2 has.
	rigSpot = `{key: node.kubernetes.io/instance-type, operator: In, values: [GPU-SPOT-8xCPU-64GB-1xL4, GPU-8xCPU-64GB-1xL4]}, ` +
		`{key: karpenter.sh/capacity-type, operator: In, values: [spot, on-demand]}`
)

// rigAlone spares a killed controller the wait for its own lease.
func rigAlone() map[string]string { return map[string]string{"DISABLE_LEADER_ELECTION": "true"} }

func startRig(options cluster.BedOptions) *rig {
	GinkgoHelper()
	b := startBed(options)
	system := &corev1.Namespace{}
	Expect(b.Client.Get(b.ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, system)).To(Succeed())
	return &rig{bed: b, sim: b.Simulator, clusterID: string(system.UID)}
}

// scenario applies a pool, by default of the class "default", and a workload with one pod on each of its nodes.
func (r *rig) scenario(p pool, w workload) {
	GinkgoHelper()
	p.class, p.disruption = lo.CoalesceOrEmpty(p.class, "default"), lo.CoalesceOrEmpty(p.disruption, rigKeep)
	w.name, w.replicas, w.apart, w.selector = p.name, max(w.replicas, 1), true, karpv1.NodePoolLabelKey+": "+p.name
	r.apply(p.manifest(), w.manifest())
}

// withVolume returns a workload that mounts a new PersistentVolume, and the volume's disk.
func (r *rig) withVolume(name string) (workload, string) {
	GinkgoHelper()
	disk, err := r.Volumes.CreateBound(r.ctx, metav1.NamespaceDefault, name, "fi-hel1", 10)
	Expect(err).NotTo(HaveOccurred())
	return workload{spec: fmt.Sprintf("volumes: [{name: data, persistentVolumeClaim: {claimName: %s}}]", name)}, disk
}

// rigNode is a NodeClaim and its server, as they were once the node was ready.
type rigNode struct {
	claim  karpv1.NodeClaim
	server simulator.Server
}

func (n rigNode) name() string     { return n.claim.Status.NodeName }
func (n rigNode) rootDisk() string { return n.server.Disks[0].UUID }

// awaitNodes waits until a scenario has exactly that many NodeClaims, all initialised, and as many running pods.
func (r *rig) awaitNodes(name string, count int) []rigNode {
	GinkgoHelper()
	var claims []karpv1.NodeClaim
	Eventually(func(g Gomega) {
		claims = r.claims(name)
		g.Expect(rigNames(claims)).To(HaveLen(count), "NodeClaims")
		for _, claim := range claims {
			g.Expect(claim.DeletionTimestamp.IsZero() && claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)).To(BeTrue(), "%s is initialised", claim.Name)
		}
		g.Expect(rigNames(r.running(name))).To(HaveLen(count), "running pods")
	}).Should(Succeed(), name)
	return lo.Map(claims, func(claim karpv1.NodeClaim, _ int) rigNode { return rigNode{claim: claim, server: r.serverOf(&claim)} })
}

// rigNames keeps whole objects out of a failure's message.
func rigNames[T any, P interface {
	*T
	GetName() string
}](objects []T) []string {
	return lo.Map(objects, func(object T, _ int) string { return P(&object).GetName() })
}

func (r *rig) awaitNode(name string) rigNode {
	GinkgoHelper()
	return r.awaitNodes(name, 1)[0]
}

// awaitReplaced waits until a node's claim, server and root disk are gone, and returns the node that took its pod.
func (r *rig) awaitReplaced(old rigNode) rigNode {
	GinkgoHelper()
	Eventually(r.claimOf).WithArguments(old).Should(BeNil())
	Expect(r.exists(old.server.UUID)).To(BeFalse(), "the server outlived its NodeClaim")
	Expect(r.exists(old.rootDisk())).To(BeFalse(), "the root disk outlived its NodeClaim")
	return r.awaitNode(old.claim.Labels[karpv1.NodePoolLabelKey])
}

// claimOf returns a node's claim as it is now, or nil.
func (r *rig) claimOf(n rigNode) *karpv1.NodeClaim {
	GinkgoHelper()
	claim := &karpv1.NodeClaim{}
	if err := r.Client.Get(r.ctx, client.ObjectKeyFromObject(&n.claim), claim); err != nil {
		Expect(client.IgnoreNotFound(err)).To(Succeed())
		return nil
	}
	return claim
}

// live reports whether a node's claim exists and is not being deleted.
func (r *rig) live(n rigNode) bool {
	GinkgoHelper()
	claim := r.claimOf(n)
	return claim != nil && claim.DeletionTimestamp.IsZero()
}

func (r *rig) remove(object client.Object) {
	GinkgoHelper()
	Expect(client.IgnoreNotFound(r.Client.Delete(r.ctx, object))).To(Succeed())
}

func (r *rig) patch(object client.Object, merge string) {
	GinkgoHelper()
	Expect(r.Client.Patch(r.ctx, object, client.RawPatch(types.MergePatchType, []byte(merge)))).To(Succeed())
}

func (r *rig) restart() {
	GinkgoHelper()
	Expect(r.Controller.Restart(r.ctx)).To(Succeed())
}

// exists reports whether the account has a server or disk.
func (r *rig) exists(uuid string) bool {
	_, server := r.sim.Server(uuid)
	_, disk := r.sim.Disk(uuid)
	return server || disk
}

func (r *rig) hasNode(name string) bool {
	GinkgoHelper()
	err := r.Client.Get(r.ctx, client.ObjectKey{Name: name}, &corev1.Node{})
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

func (r *rig) expectUntouched(uuids ...string) {
	GinkgoHelper()
	changes := r.sim.Changes()
	for _, uuid := range uuids {
		Expect(r.exists(uuid)).To(BeTrue(), "%s was deleted", uuid)
		Expect(lo.Filter(changes, func(c simulator.Change, _ int) bool { return c.UUID == uuid && c.Action != simulator.Created })).To(BeEmpty(), "%s was changed", uuid)
	}
}

func (r *rig) expectOneServerPerClaim() {
	GinkgoHelper()
	Expect(lo.PickBy(r.sim.LaunchedByLabel(v1alpha1.ServerLabelNodeClaimUID), func(_ string, servers int) bool { return servers > 1 })).
		To(BeEmpty(), "a NodeClaim got more than one server")
}

// seed adds a started server with the labels that a launch by the given cluster would have left on it and its root disk.
func (r *rig) seed(hostname, clusterID, claimUID string) simulator.Server {
	labels := map[string]string{
		v1alpha1.ServerLabelManagedBy: r.Name, v1alpha1.ServerLabelClusterID: clusterID, v1alpha1.ServerLabelNodeClaimUID: claimUID,
		v1alpha1.ServerLabelCreatedAt: strconv.FormatInt(time.Now().Unix(), 10),
	}
	server, _ := r.sim.Server(r.sim.SeedServer(simulator.Server{Hostname: hostname, Labels: labels, Disks: []simulator.Disk{
		{Title: hostname + "-root", SizeGB: 30, Labels: lo.Assign(labels, map[string]string{v1alpha1.DiskLabelRootOf: hostname})},
	}}))
	return server
}

func (r *rig) launchedFor(poolName string) []simulator.Server {
	return lo.Filter(r.sim.Launched(), func(s simulator.Server, _ int) bool { return s.Labels[v1alpha1.ServerLabelNodePool] == poolName })
}

func (r *rig) creations() []simulator.Call { return r.sim.CallsTo(http.MethodPost, "/server") }

// events returns the messages of the events with a reason, each after the name of its object.
func (r *rig) events(reason string) []string {
	GinkgoHelper()
	list := &corev1.EventList{}
	Expect(r.Client.List(r.ctx, list, client.MatchingFields{"reason": reason})).To(Succeed())
	return lo.Map(list.Items, func(event corev1.Event, _ int) string { return event.InvolvedObject.Name + ": " + event.Message })
}

func (r *rig) awaitEvent(reason, pattern string) {
	GinkgoHelper()
	// Karpenter drops an object's events for two minutes after one with the same reason.
	Eventually(r.events).WithArguments(reason).WithTimeout(3*time.Minute).Should(ContainElement(MatchRegexp(pattern)), "%s events", reason)
}

// metric returns a function that reads one of the provider's metrics. The labels are names and values in turn.
func (r *rig) metric(name string, labels ...string) func() (float64, error) {
	return func() (float64, error) {
		metrics, err := r.Controller.Metrics(r.ctx)
		return metrics.Sum("karpenter_upcloud_"+name, lo.SliceToMap(lo.Chunk(labels, 2), func(pair []string) (string, string) { return pair[0], pair[1] })), err
	}
}

// condition returns a class's condition as "Status Reason: message".
func (r *rig) condition(class, conditionType string) string {
	GinkgoHelper()
	condition := lo.FromPtr(r.class(class).StatusConditions(status.WithObservedOnly()).Get(conditionType))
	return fmt.Sprintf("%s %s: %s", condition.Status, condition.Reason, condition.Message)
}

func (r *rig) awaitCondition(class, conditionType, pattern string) {
	GinkgoHelper()
	Eventually(r.condition).WithArguments(class, conditionType).Should(MatchRegexp(pattern), "%s of %s", conditionType, class)
}

// nameInVolume makes a PersistentVolume of an existing disk.
func (r *rig) nameInVolume(disk string) {
	GinkgoHelper()
	r.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-%[1]s}, spec: {capacity: {storage: 10Gi}, `+
		`accessModes: [ReadWriteOnce], csi: {driver: storage.csi.upcloud.com, volumeHandle: %[1]q}}}`, disk))
}

// attachVolume attaches a disk that Kubernetes knows nothing of.
func (r *rig) attachVolume(server simulator.Server) string {
	GinkgoHelper()
	disk := r.sim.AddVolume(server.Zone, "data", 10)
	Expect(r.sim.AttachDisk(server.UUID, disk)).To(Succeed())
	return disk
}
