//go:build e2e

package e2e

import (
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// with adds fields to the spec of a workload's Deployment.
func (w workload) with(fields string) string {
	return strings.Replace(w.manifest(), "spec: {replicas", "spec: {"+fields+", replicas", 1)
}

// watchOutages returns a function that lists the apps that have lost their last ready pod since. Simulated pods have no
// address, so it applies a Service's rule to the pods themselves: a matching label, Ready, and not being deleted.
func (r *rig) watchOutages() func() []string {
	GinkgoHelper()
	var mu sync.Mutex
	var down []string
	serving := map[types.UID]string{}
	note := func(object any, exists bool) {
		mu.Lock()
		defer mu.Unlock()
		pod := object.(*corev1.Pod)
		app := serving[pod.UID]
		delete(serving, pod.UID)
		if exists && handover.IsReady(pod) {
			serving[pod.UID] = pod.Labels["app"]
		}
		if app != "" && !lo.Contains(lo.Values(serving), app) {
			down = append(down, app)
		}
	}
	factory := informers.NewSharedInformerFactory(kubernetes.NewForConfigOrDie(r.Config), 0)
	Expect(factory.Core().V1().Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { note(pod, true) }, UpdateFunc: func(_, pod any) { note(pod, true) },
		DeleteFunc: func(pod any) { note(pod, false) },
	})).Error().NotTo(HaveOccurred())
	factory.Start(r.ctx.Done())
	factory.WaitForCacheSync(r.ctx.Done())
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return lo.Uniq(down)
	}
}

func (r *rig) pods(selectors ...client.ListOption) []corev1.Pod {
	GinkgoHelper()
	list := &corev1.PodList{}
	Expect(r.Client.List(r.ctx, list, append(selectors, client.InNamespace(metav1.NamespaceDefault))...)).To(Succeed())
	return list.Items
}

func (r *rig) handovers() int {
	return lo.CountBy(r.pods(), func(pod corev1.Pod) bool { return handover.UnderWay(&pod) })
}

// awaitAllReplaced waits until none of the NodeClaims that a pool has now is left, after start has been called.
func (r *rig) awaitAllReplaced(poolName string, start func()) {
	GinkgoHelper()
	old := rigNames(r.claims(poolName))
	start()
	Eventually(func() []string { return lo.Intersect(old, rigNames(r.claims(poolName))) }, "4m").Should(BeEmpty())
}

var _ = Describe("Starting before evicting", Ordered, ContinueOnFailure, long, func() {
	const drift = "timeZone: Europe/Helsinki"
	var r *rig
	var outages func() []string
	generations := func() map[string]int64 {
		list := &appsv1.DeploymentList{}
		Expect(r.Client.List(r.ctx, list)).To(Succeed())
		return lo.SliceToMap(list.Items, func(d appsv1.Deployment) (string, int64) { return d.Name, d.Generation })
	}
	expectNoTrace := func(pods int, before map[string]int64) {
		GinkgoHelper()
		Eventually(r.pods).Should(And(HaveLen(pods), HaveEach(HaveField("OwnerReferences", ConsistOf(HaveField("Kind", "ReplicaSet"))))))
		Expect(generations()).To(Equal(before))
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.startBeforeEvict=true"}})
		for i := range 20 {
			w := workload{name: fmt.Sprint("app-", i), replicas: 1, selector: inPool("apps")}
			r.apply(w.with("minReadySeconds: 3"))
			if i%4 == 0 {
				r.apply(neverEvict(w.name))
			}
		}
		r.apply(workload{name: "recreated", replicas: 1, selector: inPool("apps")}.with("strategy: {type: Recreate}"))
		r.awaitWaiting("recreated", 1)
		r.apply(nodeClass("apps"), pool{name: "apps", requirements: onlyPlans(smallPlan), disruption: rigKeep}.manifest())
		Eventually(r.pods).Should(HaveEach(HaveField("Status.Phase", corev1.PodRunning)))
		Eventually(r.claims).WithArguments("apps").Should(HaveEach(HaveField("Status.NodeName", Not(BeEmpty()))))
		outages = r.watchOutages()
	})

	It("shows in why, check and estimate", func() {
		node := r.running("app-0")[0].Spec.NodeName
		Eventually(r.says).WithArguments("why", "node/"+node).Should(And(
			ContainSubstring("a new pod is started first for default/app-0"), Not(ContainSubstring("allows no eviction"))))
		Expect(r.says("check")).To(And(ContainSubstring("covers 20 Deployments"),
			ContainSubstring("default/recreated (its strategy is Recreate)")))
		Expect(r.says("estimate")).To(And(ContainSubstring("on one node (20) get a new pod"), Not(ContainSubstring("allow no eviction"))))
	})

	It("keeps 20 single replicas serving while drift replaces every node, and the controller is killed", func() {
		before, nodes := generations(), len(r.claims("apps"))
		r.awaitAllReplaced("apps", func() {
			r.apply(nodeClass("apps", drift))
			Eventually(r.handovers).WithPolling(100 * time.Millisecond).ShouldNot(BeZero())
			r.Controller.Kill()
			r.restart()
		})
		expectNoTrace(21, before)
		Expect(outages()).To(ConsistOf("recreated"))
		Expect(len(r.bought("apps"))).To(BeNumerically("<=", 2*nodes+1))
	})

	It("keeps them serving when every NodeClaim is deleted at once", func() {
		before, nodes, bought := generations(), len(r.claims("apps")), len(r.bought("apps"))
		r.awaitAllReplaced("apps", func() { r.kubectl("delete", "nodeclaims", "--all", "--wait=false") })
		expectNoTrace(21, before)
		Expect(outages()).To(ConsistOf("recreated"))
		Expect(len(r.bought("apps")) - bought).To(BeNumerically("<=", nodes))
	})

	It("gives up a drift if the new pod is not ready in time, and goes on with a deletion", func() {
		r.kubectl("delete", "deployments", "--all", "--namespace=default")
		r.kubectl("delete", "nodepool", "apps")
		broken := strings.Replace(workload{name: "broken", replicas: 1}.with("progressDeadlineSeconds: 8"),
			"metadata: {labels: {", "metadata: {labels: {kwok.x-k8s.io/stage: unhealthy, ", 1)
		r.apply(nodeClass("broken"), pool{name: "broken", disruption: rigKeep}.manifest(), broken)
		old := r.awaitNode("broken")
		pod := r.running("broken")[0]
		r.kubectl("label", "pod", pod.Name, "--namespace=default", "kwok.x-k8s.io/stage-")
		Eventually(func() bool { return handover.IsReady(&r.running("broken")[0]) }).Should(BeTrue())
		before := generations()

		r.apply(nodeClass("broken", drift))
		r.awaitEvent("SuccessorNotReady", "^"+pod.Name)
		expectNoTrace(1, before)
		Eventually(func() []corev1.Taint { return r.node(old.name()).Spec.Taints }).Should(BeEmpty())
		r.restart()
		Consistently(r.handovers, "20s").Should(BeZero())
		Expect(r.running("broken")).To(ConsistOf(HaveField("UID", pod.UID)))
		Expect(outages()).NotTo(ContainElement("broken"))
		Expect(r.bought("broken")).To(HaveLen(2))
		Expect(r.says("why", "node/"+old.name())).To(ContainSubstring("is not moved by choice before"))

		r.remove(&old.claim)
		Eventually(r.claimOf).WithArguments(old).Should(BeNil())
	})
})
