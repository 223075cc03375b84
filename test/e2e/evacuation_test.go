//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func (r *rig) stage(node string) evacuation.Stage { return evacuation.StateOf(r.node(node)).Stage }

var _ = Describe("Evacuating Nodes that are not ours", Ordered, long, func() {
	var r *rig
	var group simulator.NodeGroup
	var nodes []string
	var outages func() []string
	stages := func() []evacuation.Stage {
		return lo.Map(nodes, func(node string, _ int) evacuation.Stage { return r.stage(node) })
	}
	onGroup := func() int {
		return lo.CountBy(r.pods(), func(pod corev1.Pod) bool { return lo.Contains(nodes, pod.Spec.NodeName) })
	}
	// near prefers a node, which leaves its pod free to move.
	near := func(node string) string {
		return fmt.Sprintf("affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: "+
			"{matchExpressions: [{key: example.com/name, operator: In, values: [%s]}]}}]}}", node)
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.startBeforeEvict=true"}})
		uks := r.sim.AddUKSCluster(simulator.UKSCluster{Zone: "fi-hel1"})
		group = lo.Must(r.sim.AddNodeGroup(uks.UUID, simulator.NodeGroup{Name: "old", Plan: smallPlan, Count: 4}))
		r.Nodes.JoinNodeGroup(group)
		for _, uuid := range group.Servers {
			server, _ := r.sim.Server(uuid)
			Eventually(r.hasNode).WithArguments(server.Hostname).Should(BeTrue())
			Eventually(r.node).WithArguments(server.Hostname).Should(HaveField("Spec.Taints", BeEmpty()))
			r.kubectl("label", "node", server.Hostname, "example.com/name="+server.Hostname)
			nodes = append(nodes, server.Hostname)
		}
		own := workload{name: "own", replicas: 1, spec: near(nodes[3])}.manifest()
		own = strings.Replace(own, "metadata: {labels: {", "metadata: {labels: {app.kubernetes.io/name: karpenter, ", 1)
		r.apply(strings.Replace(own, "namespace: default", "namespace: "+r.Namespace, 1),
			workload{name: "job", replicas: 1, spec: near(nodes[2])}.manifest(),
			workload{name: "single", replicas: 1, spec: near(nodes[0])}.manifest(), neverEvict("single"))
		r.awaitRunning("own", 1)
		r.awaitRunning("single", 1)
		r.kubectl("annotate", "pod", r.awaitRunning("job", 1)[0].Name, "--namespace=default", karpv1.DoNotDisruptAnnotationKey+"=true")
		r.apply(workload{name: "web", replicas: 16, resources: requests("700m", "1Gi")}.manifest(),
			"{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: default}, "+
				"spec: {maxUnavailable: 2, selector: {matchLabels: {app: web}}}}",
			nodeClass("default"), pool{name: "default"}.manifest())
		r.awaitRunning("web", 16)
		r.awaitPools("default")
		outages = r.watchOutages()
	})

	It("buys one fleet, and evicts nothing until that is ready", func() {
		r.holdBack(func(simulator.Server) bool { return true })
		r.kubectl(append(append([]string{"annotate", "node"}, nodes...), v1alpha1.AnnotationEvacuate+"=true")...)
		Eventually(stages).Should(Equal([]evacuation.Stage{evacuation.Waiting, evacuation.Waiting, evacuation.Blocked, evacuation.Stopped}))
		Eventually(r.bought).WithArguments("default").ShouldNot(BeEmpty())
		Consistently(onGroup, "15s").Should(Equal(18))
		claims := r.claims("default")
		for _, claim := range claims {
			record, _ := purchase.Of(&claim)
			Expect(record.Fleet.Nodes).To(Equal(len(claims)))
		}
		Expect(r.node(nodes[3]).Spec.Unschedulable).To(BeFalse())
		Expect(r.says("why", "node/"+nodes[3])).To(ContainSubstring("the controller's own pod"))
		Expect(r.says("check")).To(MatchRegexp(`%s is not being emptied, as pod default/job-.* has the annotation`, nodes[2]))
	})

	It("stops when the annotation is removed", func() {
		r.kubectl("annotate", "node", nodes[2], v1alpha1.AnnotationEvacuate+"-")
		Eventually(r.node).WithArguments(nodes[2]).Should(And(
			HaveField("Spec.Unschedulable", false), HaveField("Annotations", Not(HaveKey(v1alpha1.AnnotationEvacuation)))))
		r.kubectl("annotate", "node", nodes[2], v1alpha1.AnnotationEvacuate+"=true")
	})

	It("drains one at a time through a crash, and leaves the servers alone", func() {
		fleet := len(r.bought("default"))
		r.letJoin()
		Eventually(stages).Should(ContainElement(evacuation.Draining))
		r.Controller.Kill()
		r.restart()
		Eventually(func() []evacuation.Stage {
			now := stages()
			Expect(lo.Count(now, evacuation.Draining) + lo.Count(now, evacuation.Settling)).To(BeNumerically("<=", 1))
			return now
		}).Should(Equal([]evacuation.Stage{evacuation.Empty, evacuation.Empty, evacuation.Blocked, evacuation.Stopped}))
		Expect(r.bought("default")).To(HaveLen(fleet))

		r.kubectl("annotate", "pod", r.running("job")[0].Name, "--namespace=default", karpv1.DoNotDisruptAnnotationKey+"-")
		Eventually(r.stage).WithArguments(nodes[2]).Should(Equal(evacuation.Empty))
		r.awaitRunning("web", 16)
		Expect(outages()).To(BeEmpty())
		Expect(r.running("own")).To(ConsistOf(HaveField("Spec.NodeName", nodes[3])))
		r.expectUntouched(group.Servers...)
		Expect(r.says("check")).To(MatchRegexp(`DELETE https://api.upcloud.com/1.3/kubernetes/[-0-9a-f]+/node-groups/old/%s`, nodes[0]))
		Expect(r.says("estimate")).To(ContainSubstring("being evacuated (4), of which 3 are empty"))
		Expect(linesWith(r.output(), `"level":"ERROR"`)).To(BeEmpty())
	})
})
