//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func startRigWithAddresses(addresses int) *rig {
	GinkgoHelper()
	return startRig(cluster.BedOptions{Env: rigAlone(),
		Account: simulator.Config{Quotas: simulator.Quotas{simulator.QuotaPublicIPv4: addresses}}})
}

var _ = Describe("A limit on the number of servers", long, func() {
	It("holds for a NodePool in a burst, whose other pods go to the next", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone()})
		r.apply(nodeClass("default"), pool{name: "first", class: "default", spec: `weight: 10, limits: {nodes: "3"}`}.manifest())
		r.awaitPools("first")
		r.apply(workload{name: "web", replicas: 9, apart: true}.manifest())
		r.awaitRunning("web", 3)
		r.awaitRound()
		Expect(r.creations()).To(HaveLen(3))
		r.apply(pool{name: "second", class: "default"}.manifest())
		r.awaitRunning("web", 9)
		Expect(r.bought("first")).To(HaveLen(3))
	})

	It("leaves no wave of pods waiting while the account has cores", func() {
		r := startRigWithAddresses(5)
		r.apply(nodeClass("default", "usePaidHour: true"), pool{name: "default"}.manifest())
		for wave := 1; wave <= 9; wave++ {
			r.apply(workload{name: "web", replicas: 2 * wave, resources: "requests: {cpu: 800m}"}.manifest())
			Eventually(r.running).WithArguments("web").WithTimeout(3 * time.Minute).Should(HaveLen(2 * wave))
		}
	})

	It("has an empty prepaid node go at once for the pod of another NodePool", func() {
		r := startRigWithAddresses(3)
		idle := workload{name: "idle", replicas: 3, apart: true, selector: inPool("prepaid")}
		r.apply(nodeClass("default", "usePaidHour: true"), idle.manifest(),
			pool{name: "prepaid", class: "default"}.manifest(), pool{name: "other", class: "default"}.manifest())
		for _, pod := range r.awaitRunning("idle", 3) {
			Eventually(r.node).WithArguments(pod.Spec.NodeName).Should(HaveField("Annotations", HaveKey(v1alpha1.AnnotationPaidUntil)))
		}
		r.delete(idle.manifest())
		r.apply(workload{name: "waiting", replicas: 1, selector: inPool("other")}.manifest())
		Eventually(r.running).WithArguments("waiting").WithTimeout(3 * time.Minute).Should(HaveLen(1))
		Expect(r.claims("prepaid")).To(HaveLen(2))
	})
})
