package nodegroups_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

var _ = Describe("The pool of a group", func() {
	withPod := func(owner string, change func(*corev1.Pod)) source {
		pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-0"}}
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: owner, Controller: new(true)}}
		pod.Spec.NodeName = "ours"
		claim := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}
		pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: claim}}}
		change(&pod)
		return source{Pods: []corev1.Pod{pod}}
	}
	unchanged := func(*corev1.Pod) {}
	ours := group{Nodes: []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "ours"}}}}

	DescribeTable("is safe for data, and says why", func(owner string) {
		c := convert(withPod(owner, unchanged), ours)
		Expect(yaml.Marshal(c.Pool.Spec.Disruption)).
			To(MatchYAML(`{consolidationPolicy: WhenEmpty, consolidateAfter: 10m, budgets: [{nodes: "1"}]}`))
		Expect(c.Class.Spec.Packing.Split).To(BeFalse())
		Expect(c.Pool.Spec.Template.Spec).To(And(HaveField("ExpireAfter.Duration", BeNil()), HaveField("TerminationGracePeriod", BeNil())))
		Expect(c.Choices).To(ContainElements(ContainSubstring("volumes (shop/db-0)"), ContainSubstring("karpenter.sh/do-not-disrupt")))
		Expect(c.Choices).NotTo(ContainElement(ContainSubstring("cheaper nodes")))
	},
		Entry("for a StatefulSet with a volume", "StatefulSet"),
		Entry("for an operator's own pod", "Cluster"),
		Entry("for a Deployment with a volume", "ReplicaSet"),
	)

	DescribeTable("is consolidated", func(owner string, change func(*corev1.Pod)) {
		c := convert(withPod(owner, change), ours)
		Expect(yaml.Marshal(c.Pool.Spec.Disruption)).To(MatchYAML(`{consolidationPolicy: WhenEmptyOrUnderutilized, consolidateAfter: 0s}`))
		Expect(c.Class.Spec.Packing.Split).To(BeTrue())
	},
		Entry("if the StatefulSet has no volume", "StatefulSet", func(pod *corev1.Pod) { pod.Spec.Volumes = nil }),
		Entry("if it runs in another group", "StatefulSet", func(pod *corev1.Pod) { pod.Spec.NodeName = "theirs" }),
		Entry("if the pod has ended", "Workflow", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded }),
		Entry("if the volume is a Job's", "Job", unchanged),
		Entry("if the volume is a DaemonSet's", "DaemonSet", unchanged),
	)
})
