package replacement_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

func softSpread(pod *corev1.Pod) {
	pod.Labels = map[string]string{"app": "web"}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway,
		LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels},
	}}
}

func ratherApart(pod *corev1.Pod) {
	pod.Labels = map[string]string{"app": "web"}
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: pod.Labels}}
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: term}},
	}}
}

var _ = DescribeTableSubtree("A workload that prefers different nodes", func(rule func(*corev1.Pod)) {
	var r *corerig.Rig
	replicasOn := func(plan string, nodes int, conditions ...string) {
		for range nodes {
			node := r.Node(plan, conditions...)
			r.Pod(fmt.Sprint("web-", node), "100m", node, rule)
		}
	}
	// lost is how many fewer nodes a pass leaves.
	lost := func(commands []*disruption.Command) int {
		return lo.SumBy(commands, func(command *disruption.Command) int { return len(command.Candidates) - len(command.Replacements) })
	}
	BeforeEach(func() { r = corerig.New(coreoptions.FeatureGates{}) })

	It("keeps three", func() {
		replicasOn(corerig.Small, 3, consolidatable)
		Expect(onePass(r)).To(BeEmpty())
	})

	It("gives up those beyond three", func() {
		replicasOn(corerig.Small, 6, consolidatable)
		Expect(lost(onePass(r))).To(Equal(3))
	})

	It("has one of its three replaced by a cheaper node", func() {
		replicasOn(corerig.Large, 3, consolidatable)
		commands := onePass(r)
		Expect(commands).To(HaveLen(1))
		Expect(lost(commands)).To(BeZero())
	})

	It("gets a new node for a drifted one, though the others have room", func() {
		replicasOn(corerig.Small, 2)
		replicasOn(corerig.Small, 1, drifted)
		Expect(onePass(r)).To(ConsistOf(HaveField("Replacements", HaveLen(1))))
	})

	It("gets none for a drifted one if it has three more", func() {
		replicasOn(corerig.Small, 3)
		replicasOn(corerig.Small, 1, drifted)
		Expect(lost(onePass(r))).To(Equal(1))
	})
},
	Entry("by a soft spread", softSpread),
	Entry("by preferred anti-affinity", ratherApart),
)
