//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A NodePool that cannot launch", Ordered, ContinueOnFailure, long, func() {
	var r *rig
	const small = "{key: node.kubernetes.io/instance-type, operator: In, values: [STARTER-1xCPU-2GB]}"
	pauseOf := func(name string) (string, error) {
		stored := &karpv1.NodePool{}
		err := r.Client.Get(r.ctx, client.ObjectKey{Name: name}, stored)
		pause := lo.FromPtr(stored.StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy))
		return pause.Reason + ": " + pause.Message, err
	}
	awaitPause := func(name, pattern string) {
		GinkgoHelper()
		Eventually(pauseOf).WithArguments(name).WithTimeout(3 * time.Minute).Should(MatchRegexp(pattern))
	}
	timeOut := func(name string, servers int) {
		GinkgoHelper()
		Eventually(r.claims).WithArguments(name).Should(And(HaveLen(servers), HaveEach(HaveField("Status.ProviderID", Not(BeEmpty())))))
		By("bringing core's registration timeout forward")
		Eventually(func(g Gomega) {
			for _, claim := range r.claims(name) {
				isRegistered := func(c status.Condition) bool { return c.Type == karpv1.ConditionTypeRegistered }
				i := slices.IndexFunc(claim.Status.Conditions, isRegistered)
				if claim.DeletionTimestamp.IsZero() && i >= 0 {
					claim.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Hour))
					g.Expect(r.Client.Status().Update(r.ctx, &claim)).To(Succeed())
				}
			}
		}).Should(Succeed())
	}
	// prefer applies a pool, a fallback of lower weight, and pods that may run in either.
	prefer := func(p pool, replicas int) workload {
		p.class, p.disruption, p.spec = lo.CoalesceOrEmpty(p.class, "default"), rigKeep, "weight: 10"
		r.apply(p.manifest(), pool{name: p.name + "-fallback", class: "default", disruption: rigKeep}.manifest())
		Eventually(r.Kubectl).WithArguments(r.ctx, "wait", "--for=condition=Ready", "--timeout=0", "nodepools", "--all").ShouldNot(BeEmpty())
		w := workload{name: p.name, replicas: replicas, spec: fmt.Sprintf("affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "+
			"[{matchExpressions: [{key: karpenter.sh/nodepool, operator: In, values: [%[1]s, %[1]s-fallback]}]}]}}}", p.name)}
		r.apply(w.manifest())
		return w
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone()})
		r.Nodes.SetFilter(func(s simulator.Server) bool { return s.Labels[v1alpha1.ServerLabelNodePool] != "silent" })
		r.apply(nodeClass("default"))
	})
	AfterEach(func() { r.sim.ClearFaults() })

	It("says which label it lacks, everywhere, and leaves its class Ready", func() {
		r.apply(nodeClass("templated", `userData: "#!/bin/sh\necho {{ .NodeLabels.team }}"`))
		prefer(pool{name: "lacking", class: "templated"}, 1)
		awaitPause("lacking", "^NodePoolInvalid: .*team")
		r.awaitRunning("lacking", 1)
		Expect(r.condition("templated", "Ready")).To(HavePrefix("True"))
		r.awaitEvent("NodePoolInvalid", "^lacking: .*team")
		Eventually(r.metric("launch_pauses", "scope", "pool", "reason", "NodePoolInvalid")).Should(BeEquivalentTo(1))
		report, _, _ := r.Controller.Exec(r.ctx, "check")
		Expect(report).To(MatchRegexp(`FAILED +NodePool lacking +NodePoolInvalid: .*team.*Z\n +fix: correct the NodePool's labels`))
	})

	It("gives way when its servers never register, also after a restart, and then tries one", func() {
		w := prefer(pool{name: "silent", requirements: small}, 2)
		timeOut("silent", 2)
		awaitPause("silent", "^NodesNotJoining: .*cloud-init log")
		r.restart()
		r.awaitRunning("silent", 2)
		Eventually(r.metric("nodepool_paused", "nodepool", "silent", "reason", "NodesNotJoining")).Should(BeEquivalentTo(1))
		Expect(r.launchedFor("silent")).To(HaveLen(2))

		awaitPause("silent", "more than one server")
		w.replicas = 8
		r.apply(w.manifest())
		Eventually(func() int { return len(r.running("silent")) }).Should(BeNumerically(">=", 7))
		Expect(r.launchedFor("silent")).To(HaveLen(3))
	})

	It("stops buying nodes that its pod never fits", func() {
		// Karpenter knows nothing of the scheduler that the pod waits for, and the nodes are removed as soon as they are ready.
		r.apply(pool{name: "unused", class: "default", disruption: rigKeep}.manifest(),
			`{apiVersion: v1, kind: Pod, metadata: {name: unused, namespace: default}, spec: {schedulerName: absent, `+
				`nodeSelector: {karpenter.sh/nodepool: unused}, containers: [{name: app, image: pause}]}}`)
		Expect(r.Kubectl(r.ctx, "patch", "pod", "unused", "-n", "default", "--subresource=status", "-p",
			`{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}}`)).NotTo(BeEmpty())
		Eventually(func() (string, error) {
			for _, claim := range r.claims("unused") {
				if claim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized) {
					r.remove(&claim)
				}
			}
			return pauseOf("unused")
		}).WithTimeout(3 * time.Minute).Should(MatchRegexp("^NodesUnused: .*not launching servers of NodePool unused until"))
		Eventually(r.metric("nodepool_paused", "nodepool", "unused", "reason", "NodesUnused")).Should(BeEquivalentTo(1))
		bought := len(r.launchedFor("unused"))
		Expect(bought).To(BeNumerically("<=", 5))
		Consistently(r.launchedFor, 15*time.Second).WithArguments("unused").Should(HaveLen(bought))
	})

	It("avoids a zone whose servers never register, also after a restart, and says so everywhere", func() {
		r.Nodes.SetFilter(func(s simulator.Server) bool {
			pool := s.Labels[v1alpha1.ServerLabelNodePool]
			return pool != "silent" && (pool != "zoned" || s.Zone != "fi-hel1")
		})
		r.apply(nodeClass("zoned", "zones: [fi-hel1, fi-hel2]"))
		w := prefer(pool{name: "zoned", class: "zoned", requirements: small}, 2)
		timeOut("zoned", 2)
		r.awaitEvent("NodesNotJoining", "^zoned: .*not launching servers of NodePool zoned in fi-hel1")
		Eventually(func() []v1alpha1.Block { return r.class("zoned").Status.Blocks }).Should(ContainElement(HaveField("Zone", "fi-hel1")))
		report, _, _ := r.Controller.Exec(r.ctx, "check")
		Expect(report).To(MatchRegexp(`NodePool zoned +NodesNotJoining: `))
		plans, _, _ := r.Controller.Exec(r.ctx, "plans", "--nodepool", "zoned", "--zone", "fi-hel1")
		Expect(plans).To(ContainSubstring("not launching servers of NodePool zoned in fi-hel1"))

		r.awaitRunning("zoned", 2)
		r.restart()
		w.replicas = 4
		r.apply(w.manifest())
		r.awaitRunning("zoned", 4)
		zones := lo.CountValuesBy(r.launchedFor("zoned"), func(s simulator.Server) string { return s.Zone })
		Expect(zones).To(And(HaveKeyWithValue("fi-hel1", 2), HaveKey("fi-hel2")))
	})

	It("stands aside while UpCloud is slow to refuse its plans", func() {
		r.sim.Inject(simulator.Fault{
			Method: http.MethodPost, Path: "/server", Body: `"plan":"CLOUDNATIVE`, Hang: 8 * time.Second, Status: http.StatusConflict, Code: "SERVER_RESOURCES_UNAVAILABLE",
		})
		r.sim.ResetCalls()
		prefer(pool{name: "slow", requirements: "{key: " + v1alpha1.LabelInstanceFamily + ", operator: In, values: [cloudnative]}"}, 1)
		awaitPause("slow", "^SoldOut: .*other NodePools get a turn")
		r.awaitRunning("slow", 1)
		Expect(len(r.creations())).To(BeNumerically("<=", 7))
	})

	It("buys no second server while creations and the list both answer 504", func() {
		r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Status: http.StatusGatewayTimeout, After: true})
		r.sim.Inject(simulator.Fault{Method: http.MethodGet, Path: "/server", Status: http.StatusGatewayTimeout})
		r.scenario(pool{name: "blind"}, workload{})
		r.awaitEvent("InsufficientCapacityError", "^blind-")
		Consistently(r.launchedFor, 30*time.Second).WithArguments("blind").Should(HaveLen(1))
		r.sim.ClearFaults()
		r.awaitNode("blind")
	})
})
