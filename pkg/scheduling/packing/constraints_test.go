package packing_test

import (
	"fmt"
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/workloads"
)

const threeZones = "zones: [fi-hel1, fi-hel2, se-sto1]"

func podTerm(kind, key, app string) string {
	return fmt.Sprintf("%s: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: %s, labelSelector: {matchLabels: {app: %s}}}]}", kind, key, app)
}

func apartFrom(app string) string {
	return "affinity: {" + podTerm("podAntiAffinity", corev1.LabelHostname, app) + "}"
}

func spreadOver(key, app string, maxSkew int) string {
	return fmt.Sprintf("topologySpreadConstraints: [{topologyKey: %s, maxSkew: %d, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}}]", key, maxSkew, app)
}

func countOn(claim *scheduler.NodeClaim, app string) int {
	return lo.CountBy(claim.Pods, func(pod *corev1.Pod) bool { return pod.Labels["app"] == app })
}

func perNode(fleet packing.Fleet, app string) []int {
	return lo.Map(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) int { return countOn(claim, app) })
}

// perValue counts an app's pods by the values that their NodeClaims allow for a label.
func perValue(fleet packing.Fleet, key, app string) map[string]int {
	counts := map[string]int{}
	for _, claim := range fleet.NewNodeClaims {
		if count := countOn(claim, app); count > 0 {
			counts[strings.Join(claim.Requirements.Get(key).Values(), ",")] += count
		}
	}
	return counts
}

// cheaper plans the pods, all of which must be placed for clearly less than core's price.
func (w *world) cheaper(pods ...[]*corev1.Pod) packing.Fleet {
	GinkgoHelper()
	plan := w.plan(pods...)
	Expect(lo.Values(plan.Chosen.PodErrors)).To(BeEmpty())
	Expect(podCount(plan.Chosen)).To(Equal(len(lo.Flatten(pods))))
	Expect(plan.Chosen.Price).To(BeNumerically("<", 0.9*plan.Core.Price))
	return plan.Chosen
}

var _ = Describe("A cheaper fleet keeps", func() {
	var w *world
	var filler []*corev1.Pod
	start := func(p pool) {
		w = newSpecWorld(simulator.Config{}, p)
		filler = w.pods("filler", 60, web, "")
	}

	DescribeTable("room for a RuntimeClass's overhead", func(accounting resources.PodOverheadAccounting, cpu string) {
		resources.SetPodOverheadAccounting(accounting)
		DeferCleanup(resources.SetPodOverheadAccounting, resources.PodOverheadAccountingStandard)
		start(pool{})
		withOverhead := w.cheaper(w.pods("app", 60, "cpu: 300m", "overhead: {cpu: 200m}"))
		Expect(plans(withOverhead)).To(Equal(plans(w.cheaper(w.pods("app", 60, "cpu: "+cpu, "")))))
	},
		Entry("once", resources.PodOverheadAccountingStandard, "500m"),
		Entry("twice, with core's gate for that", resources.PodOverheadAccountingDoubleCount, "700m"),
	)

	It("a spread over zones", func() {
		start(pool{class: threeZones})
		chosen := w.cheaper(filler, w.pods("app", 90, web, spreadOver(corev1.LabelTopologyZone, "app", 1)))
		Expect(perValue(chosen, corev1.LabelTopologyZone, "app")).To(Equal(map[string]int{"fi-hel1": 30, "fi-hel2": 30, "se-sto1": 30}))
	})

	It("a spread over nodes", func() {
		start(pool{})
		Expect(perNode(w.cheaper(filler, w.pods("app", 8, "cpu: 100m", spreadOver(corev1.LabelHostname, "app", 2))), "app")).To(HaveEach(BeNumerically("<=", 2)))
	})

	It("replicas apart, and one app away from another", func() {
		start(pool{})
		chosen := w.cheaper(w.pods("web", 80, web, apartFrom("db")), w.pods("db", 2, "cpu: 100m", ""), w.pods("app", 4, "cpu: 100m", apartFrom("app")))
		Expect(perNode(chosen, "app")).To(HaveEach(BeNumerically("<=", 1)))
		for _, claim := range chosen.NewNodeClaims {
			Expect(countOn(claim, "web") * countOn(claim, "db")).To(BeZero())
		}
	})

	It("a pod on the node and in the zone of those that it has affinity for", func() {
		start(pool{class: threeZones})
		chosen := w.cheaper(filler, w.pods("cache", 1, "cpu: 1", "nodeSelector: {topology.kubernetes.io/zone: se-sto1}"),
			w.pods("near", 2, "cpu: 100m", "affinity: {"+podTerm("podAffinity", corev1.LabelHostname, "cache")+"}"),
			w.pods("zonal", 20, web, "affinity: {"+podTerm("podAffinity", corev1.LabelTopologyZone, "cache")+"}"))
		Expect(perNode(chosen, "near")).To(Equal(lo.Map(perNode(chosen, "cache"), func(count, _ int) int { return 2 * count })))
		Expect(perValue(chosen, corev1.LabelTopologyZone, "zonal")).To(Equal(map[string]int{"se-sto1": 20}))
	})

	It("each pod beside one of those that it has affinity for, and no more together than that takes", func() {
		start(pool{})
		chosen := w.cheaper(w.pods("cache", 20, "cpu: 1", ""), w.pods("reader", 20, web, besideOnNode("cache")))
		Expect(perNode(chosen, "reader")).To(Equal(perNode(chosen, "cache")))
		Expect(nodeCount(chosen.Results)).To(BeNumerically(">", 3))
	})

	It("pods together that have affinity for each other", func() {
		start(pool{})
		Expect(perNode(w.cheaper(filler, w.pods("peer", 6, web, besideOnNode("peer"))), "peer")).To(ContainElement(6))
	})

	It("host ports", func() {
		start(pool{})
		ports := w.pods("ingress", 4, "cpu: 10m", "")
		for _, pod := range ports {
			pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 443, Protocol: corev1.ProtocolTCP}}
		}
		Expect(perNode(w.cheaper(filler, ports), "ingress")).To(HaveEach(BeNumerically("<=", 1)))
	})

	It("the zone of each volume, and the limit on attachments", func() {
		start(pool{class: threeZones})
		stateful := w.pods("db", 30, "cpu: 10m", "")
		for _, pod := range stateful {
			// Core also asks for a volume in its pod's namespace, which only a real client ignores.
			for _, namespace := range []string{"", pod.Namespace} {
				w.create(decode[corev1.PersistentVolume](Default, "metadata: {name: %s, namespace: %q}, spec: {csi: {driver: %s}, nodeAffinity: {required: "+
					"{nodeSelectorTerms: [{matchExpressions: [{key: region, operator: In, values: [fi-hel2]}]}]}}}", pod.Name, namespace, v1alpha1.CSIDriver))
			}
			w.create(decode[corev1.PersistentVolumeClaim](Default, "metadata: {name: %[1]s, namespace: default}, spec: {volumeName: %[1]s}", pod.Name))
			pod.Spec.Volumes = []corev1.Volume{*decode[corev1.Volume](Default, "name: data, persistentVolumeClaim: {claimName: %s}", pod.Name)}
		}
		chosen := w.cheaper(filler, stateful)
		Expect(perValue(chosen, corev1.LabelTopologyZone, "db")).To(Equal(map[string]int{"fi-hel2": 30}))
		Expect(perNode(chosen, "db")).To(HaveEach(BeNumerically("<=", 14)))
	})

	It("selectors and preferences, on plans and on the pool's own labels", func() {
		start(pool{requirements: "{key: team, operator: In, values: [a, b]}"})
		chosen := w.cheaper(filler, w.pods("a", 20, web, "nodeSelector: {team: a}"), w.pods("b", 20, web, "nodeSelector: {team: b}"),
			w.pods("fast", 3, web, prefers(families("premium"))))
		Expect(perValue(chosen, "team", "a")).To(Equal(map[string]int{"a": 20}))
		Expect(perValue(chosen, "team", "b")).To(Equal(map[string]int{"b": 20}))
		Expect(perValue(chosen, v1alpha1.LabelInstanceFamily, "fast")).To(Equal(map[string]int{"premium": 3}))
	})

	It("room for the DaemonSets that only some plans run", func() {
		start(pool{})
		w.addDaemonSet("heavy", "cpu: 3", "nodeSelector: {karpenter.k8s.upcloud/instance-family: starter}")
		Expect(plans(w.cheaper(w.pods("web", 100, web, "")))).To(Equal(map[string]int{"CLOUDNATIVE-12xCPU-24GB": 5}))
	})

	It("minValues", func() {
		start(pool{requirements: "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [starter, premium, cloudnative], minValues: 2}"})
		for _, claim := range w.cheaper(filler).NewNodeClaims {
			Expect(len(lo.UniqBy(claim.InstanceTypeOptions, func(option *cloudprovider.InstanceType) string { return option.Name[:5] }))).To(BeNumerically(">=", 2))
			Expect(claim.Requirements.Get(v1alpha1.LabelInstanceFamily).MinValues()).To(HaveValue(Equal(2)))
		}
	})

	It("pods on the nodes that are already on their way", func() {
		start(pool{})
		w.launch("booting", w.plan(filler[:5]).Chosen.NewNodeClaims[0])
		chosen := w.plan(filler).Chosen
		Expect(chosen.ExistingNodes).To(ConsistOf(HaveField("Pods", HaveLen(5))))
		Expect(podCount(chosen)).To(Equal(55))
	})

	It("its promises on seeded batches with any mix of rules, quotas and limits", func() {
		changed := 0
		for seed := range uint64(40) {
			random := rand.New(rand.NewPCG(seed, 0))
			pick := func(options ...string) string { return options[random.IntN(len(options))] }
			w = newSpecWorld(simulator.Config{Quotas: simulator.Quotas{simulator.QuotaPublicIPv4: 5 + random.IntN(60)}},
				pool{class: pick("", threeZones), spec: pick("", "", `limits: {cpu: "40"}`)})
			var pods []*corev1.Pod
			for i, group := range workloads.Random(int64(seed)).Groups {
				app, other := fmt.Sprint("app-", i), fmt.Sprint("app-", random.IntN(4))
				pods = append(pods, w.pods(app, min(group.Count, 25), requestsOf(group), pick("", "", "", apartFrom(app), apartFrom(other),
					spreadOver(corev1.LabelTopologyZone, app, 1), spreadOver(corev1.LabelTopologyZone, other, 2), spreadOver(corev1.LabelHostname, app, 3),
					"affinity: {"+podTerm(pick("podAffinity", "podAntiAffinity"), pick(corev1.LabelHostname, corev1.LabelTopologyZone), other)+"}",
					"nodeSelector: {topology.kubernetes.io/zone: fi-hel1}", prefers(families("cloudnative")), prefers(spot)))...)
			}
			plan := w.plan(pods)
			changed += lo.Ternary(plan.Changed, 1, 0)
			ours, cores := podNames(plan.Chosen), podNames(plan.Core)
			Expect(lo.FindDuplicates(ours)).To(BeEmpty(), "seed %d", seed)
			Expect(lo.Without(cores, ours...)).To(BeEmpty(), "seed %d", seed)
			Expect(len(ours)+len(plan.Chosen.PodErrors)).To(Equal(len(pods)), "seed %d", seed)
			if len(ours) == len(cores) {
				Expect(plan.Chosen.Price).To(BeNumerically("<=", plan.Core.Price+1e-9), "seed %d", seed)
			}
			for _, claim := range plan.Chosen.NewNodeClaims {
				Expect(resources.Fits(resources.RequestsForPods(claim.Pods...), first(claim).Allocatable())).To(BeTrue(), "seed %d", seed)
			}
		}
		Expect(changed).To(BeNumerically(">", 25))
	})
})

func podNames(fleet packing.Fleet) []string {
	return lo.FlatMap(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) []string {
		return lo.Map(claim.Pods, func(pod *corev1.Pod, _ int) string { return pod.Name })
	})
}
