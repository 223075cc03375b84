//go:build e2e

package e2e

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// buffer keeps room for pods of the Deployment with the same name.
func buffer(name string, replicas int) string {
	return fmt.Sprintf("{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: %[1]s, namespace: default}, "+
		"spec: {scalableRef: {apiGroup: apps, kind: Deployment, name: %[1]s}, replicas: %d}}", name, replicas)
}

func (r *rig) awaitRoom(name string) {
	GinkgoHelper()
	Eventually(r.Kubectl, "4m").WithArguments(r.ctx, "get", "capacitybuffer", name, "--namespace=default", "-o", "jsonpath={..reason}").
		Should(ContainSubstring("FitsExistingCapacity"))
	Eventually(r.claims, "4m").WithArguments("").Should(HaveEach(Satisfy(func(claim karpv1.NodeClaim) bool {
		return claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
	})))
}

var _ = Describe("A CapacityBuffer", long, func() {
	It("takes a burst at once with real boot times, and keeps its nodes through a restart", func() {
		r := startRig(cluster.BedOptions{
			Env: rigAlone(), Set: []string{"bootstrap.kubeadm.enabled=true"}, Account: simulator.Config{Delays: simulator.RealDelays()},
		})
		r.sim.AddNetwork(simulator.Network{Name: "nodes", Zone: "fi-hel1"})
		r.apply(tightClass("default"), pool{name: "default"}.manifest(),
			workload{name: "ci", resources: requests("1", "1Gi")}.manifest(), buffer("ci", 12))
		r.awaitRoom("ci")
		bought := r.bought("default")
		r.restart()
		Consistently(r.claims, "60s").WithArguments("").Should(And(HaveLen(len(bought)), HaveEach(HaveField("DeletionTimestamp", BeNil()))))
		Expect(r.bought("default")).To(Equal(bought))
		node := r.claims("")[0].Status.NodeName
		Expect(r.says("why", "node/"+node)).To(And(
			ContainSubstring("of CapacityBuffer default/ci"), MatchRegexp(`create 1\d s, boot [78]\d s, join \d s, opening \d+ s`)))
		Expect(r.says("cost")).To(And(ContainSubstring("default/ci keeps room for 12 pods"), ContainSubstring("No move is planned")))
		Expect(r.says("estimate")).To(MatchRegexp(`of which headroom .*for 12 pods`))
		Expect(r.says("check")).To(ContainSubstring("it keeps room for 12 pods"))

		r.scale("ci", 12)
		pods := r.awaitRunning("ci", 12)
		wait := lo.Max(lo.Map(pods, func(pod corev1.Pod, _ int) time.Duration {
			bound, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
			return bound.LastTransitionTime.Sub(pod.CreationTimestamp.Time)
		}))
		AddReportEntry("longest wait", wait)
		Expect(lo.UniqMap(pods, func(pod corev1.Pod, _ int) string { return pod.Spec.NodeName })).To(HaveEach(BeElementOf(
			lo.Map(r.launchedFor("default")[:len(bought)], func(s simulator.Server, _ int) string { return s.Hostname }))))
		Eventually(func() int { return len(r.bought("default")) }).Should(BeNumerically(">", len(bought)), "the room is bought again")
	})

	It("gives way to a real pod at a spend cap, and follows its timetable", func() {
		r := startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.maxHourlyCost=0.07"}})
		r.apply(nodeClass("default", "usePaidHour: true"),
			pool{name: "ci", class: "default", requirements: onlyPlans(smallPlan)}.manifest(),
			pool{name: "web", class: "default", requirements: onlyPlans(smallPlan)}.manifest(),
			workload{name: "ci", selector: inPool("ci"), resources: "limits: {cpu: 3}"}.manifest(), buffer("ci", 2))
		r.awaitRoom("ci")
		Expect(r.bought("ci")).To(HaveLen(2))

		r.apply(workload{name: "web", replicas: 1, selector: inPool("web")}.manifest())
		web := r.awaitRunning("web", 1)[0]
		Consistently(r.claims, "40s").WithArguments("ci").Should(HaveLen(1))
		Expect(r.bought("ci")).To(HaveLen(2))
		Expect(r.says("why", "pod/"+web.Name, "-n", "default")).
			To(MatchRegexp(`batch \d+ s, create \d s, boot \d s, join \d s, opening \d s`))
		for _, stage := range []string{"batch", "create", "boot", "join", "opening"} {
			Expect(r.metric("pod_wait_seconds_count", "stage", stage)()).To(BeEquivalentTo(1), stage)
		}

		r.apply(nodeClass("default"))
		r.kubectl("annotate", "capacitybuffer", "ci", "--namespace=default", hourFrom(time.Now().Add(3*time.Hour)))
		Eventually(r.claims).WithArguments("ci").Should(BeEmpty())
		r.kubectl("annotate", "capacitybuffer", "ci", "--namespace=default",
			v1alpha1.AnnotationAwakeUntil+"="+time.Now().Add(time.Hour).Format(time.RFC3339))
		Eventually(r.claims).WithArguments("ci").Should(HaveLen(1))
		Expect(r.pods(client.MatchingLabels{"app": "ci"})).To(BeEmpty())
	})
})
