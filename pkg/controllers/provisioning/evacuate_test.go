package provisioning_test

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

var _ = Describe("An evacuation", func() {
	var r *corerig.Rig
	unchanged := func(*corev1.Node) {}
	of := func(owner string, ready corev1.ConditionStatus) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Name: owner, UID: types.UID(owner), Controller: new(true)}}
			pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: ready})
		}
	}
	marked := func(name string) {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationEvacuate: "true"}}}
		Expect(r.API.Create(r.Context, node)).To(Succeed())
		r.EditNode(name, func(node *corev1.Node) {
			node.Labels = map[string]string{corev1.LabelHostname: name}
			node.Status.Allocatable = corev1.ResourceList{"cpu": resource.MustParse("4"), "pods": resource.MustParse("110")}
		})
	}
	// rounds gives each round a new controller, as after a restart, and returns the state of the first node.
	rounds := func(count int, nodes ...string) evacuation.State {
		for range count {
			controller := provisioning.NewController(r.ProvisionerFor(r.API), r.Planner, provisioning.NewTriggers(r.Clock, r.State),
				r.Events)
			Expect(controller.Provision(r.Context)).Error().NotTo(HaveOccurred())
			for _, node := range nodes {
				r.EditNode(node, unchanged)
			}
			r.Clock.Step(time.Second)
		}
		return evacuation.StateOf(r.EditNode(nodes[0], unchanged))
	}
	exists := func(pod *corev1.Pod) bool {
		return r.API.Get(r.Context, client.ObjectKeyFromObject(pod), &corev1.Pod{}) == nil
	}
	BeforeEach(func() {
		r = corerig.New(coreoptions.FeatureGates{})
		r.Planner.Namespace = "default"
		marked("a")
	})

	It("drains the next node only once the last one's pods are ready again", func() {
		marked("b")
		room := r.Node(corerig.Large)
		first, second := r.Pod("one", "1", "a", of("web", corev1.ConditionTrue)), r.Pod("two", "1", "b", of("db", corev1.ConditionTrue))
		rounds(3, "a", "b")
		Expect(exists(first)).To(BeFalse())
		successor := r.Pod("new", "1", room, of("web", corev1.ConditionFalse))
		Expect(rounds(5, "a", "b")).To(And(HaveField("Stage", evacuation.Settling), HaveField("Message", ContainSubstring("default/new"))))
		Expect(exists(second)).To(BeTrue())

		Expect(r.API.Delete(r.Context, successor)).To(Succeed())
		r.Pod("newer", "1", room, of("web", corev1.ConditionTrue))
		Expect(rounds(3, "a", "b").Stage).To(Equal(evacuation.Empty))
		Expect(exists(second)).To(BeFalse())
		Expect(r.Bought()).To(BeEmpty())
	})

	toleratesAll := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	}
	isOwn := func(pod *corev1.Pod) { pod.Labels = map[string]string{"app.kubernetes.io/name": "karpenter"} }
	undisturbed := func(pod *corev1.Pod) { pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"} }
	isBare := func(pod *corev1.Pod) { pod.OwnerReferences = nil }

	DescribeTable("buys and evicts nothing", func(stage evacuation.Stage, cause string, changes ...func(*corev1.Pod)) {
		other := r.Pod("other", "1", "a", of("web", corev1.ConditionTrue))
		r.Pod("special", "1", "a", append([]func(*corev1.Pod){of("special", corev1.ConditionTrue)}, changes...)...)
		Expect(rounds(3, "a")).To(And(HaveField("Stage", stage), HaveField("Message", ContainSubstring(cause))))
		Expect(r.EditNode("a", unchanged).Spec.Unschedulable).To(Equal(stage == evacuation.Blocked))
		Expect(r.Bought()).To(BeEmpty())
		Expect(exists(other)).To(BeTrue())
	},
		Entry("if a pod fits no NodePool", evacuation.Stopped, "default/special has nowhere to go", func(pod *corev1.Pod) {
			pod.Spec.NodeSelector = map[string]string{"group": "old"}
		}),
		Entry("if a pod would not come back", evacuation.Stopped, "no controller", isBare),
		Entry("even if that pod tolerates a cordon", evacuation.Stopped, "no controller", isBare, toleratesAll),
		Entry("for the controller's own pod", evacuation.Stopped, "own pod", isOwn),
		Entry("even if that tolerates a cordon", evacuation.Stopped, "own pod", isOwn, toleratesAll),
		Entry("if a pod's data is on the node", evacuation.Stopped, "own disk", func(pod *corev1.Pod) {
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "disk"}}
			volume.Spec.Local = &corev1.LocalVolumeSource{Path: "/data"}
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "data"}}
			claim.Spec.VolumeName = volume.Name
			Expect(errors.Join(r.API.Create(r.Context, volume), r.API.Create(r.Context, claim))).To(Succeed())
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		}),
		Entry("if a pod writes to a hostPath", evacuation.Stopped, "own disk", func(pod *corev1.Pod) {
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
			pod.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data"}}
		}),
		Entry("if a pod with a volume would come back", evacuation.Stopped, "tolerates a cordon", toleratesAll, func(pod *corev1.Pod) {
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
			pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		}),
		Entry("if a pod has do-not-disrupt", evacuation.Blocked, karpv1.DoNotDisruptAnnotationKey, undisturbed),
		Entry("and keeps the controller's node open even then", evacuation.Stopped, "own pod", isOwn, undisturbed),
		Entry("if a pod is too dear", evacuation.Stopped, "spend cap", func(*corev1.Pod) { r.Cap("0") }),
		Entry("if a pending pod needs the node", evacuation.Stopped, "default/waits has nowhere", func(*corev1.Pod) {
			r.Pod("waits", "1", "", func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a"} })
		}),
		Entry("if no pod has the node's data just now", evacuation.Stopped, "PersistentVolume idle", func(*corev1.Pod) {
			here := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"a"}}
			terms := []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{here}}}
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "idle"}}
			volume.Spec.ClaimRef = &corev1.ObjectReference{Name: "data"}
			volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: terms}}
			Expect(r.API.Create(r.Context, volume)).To(Succeed())
		}),
	)

	It("uses the room of a node that cannot be emptied", func() {
		r.Pod("bare", "1", "a")
		r.Pod("waits", "1", "")
		Expect(rounds(1, "a").Stage).To(Equal(evacuation.Stopped))
		Expect(r.Bought()).To(BeEmpty())
	})

	It("calls no node empty while it has a volume", func() {
		r.EditNode("a", func(node *corev1.Node) { node.Status.VolumesAttached = []corev1.AttachedVolume{{Name: "data"}} })
		Expect(rounds(2, "a").Stage).To(Equal(evacuation.Settling))
	})

	It("leaves a cordon that the user had set", func() {
		r.EditNode("a", func(node *corev1.Node) { node.Spec.Unschedulable = true })
		Expect(rounds(1, "a").Stage).To(Equal(evacuation.Empty))
		r.EditNode("a", func(node *corev1.Node) { delete(node.Annotations, v1alpha1.AnnotationEvacuate) })
		Expect(rounds(1, "a")).To(BeZero())
		Expect(r.EditNode("a", unchanged).Spec.Unschedulable).To(BeTrue())
	})
})
