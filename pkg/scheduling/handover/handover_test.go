package handover_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	podhandover "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/pod/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig/corerig"
)

func TestHandover(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Handover")
}

const hash = appsv1.DefaultDeploymentUniqueLabelKey

func failingPatches(kube client.WithWatch, err error) client.Client {
	return interceptor.NewClient(kube, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return err
		},
	})
}

var _ = Describe("The eviction of a Deployment's pod", func() {
	ctx := context.Background()
	var kube client.WithWatch
	var clock *clocktesting.FakeClock
	var starter *handover.Starter
	var web *appsv1.Deployment
	var old *corev1.Pod

	meta := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name)}
	}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	addPod := func(name, node string, ready corev1.ConditionStatus) *corev1.Pod {
		pod := &corev1.Pod{ObjectMeta: meta(name), Spec: corev1.PodSpec{NodeName: node}}
		pod.CreationTimestamp = metav1.NewTime(clock.Now())
		pod.Labels = map[string]string{"app": "web", hash: "abc"}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-abc", Controller: new(true)}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready, LastTransitionTime: pod.CreationTimestamp}}
		Expect(kube.Create(ctx, pod)).To(Succeed())
		clock.Step(15 * time.Second)
		return pod
	}
	edit := func(change func(*appsv1.Deployment)) {
		change(web)
		status := web.Status
		Expect(kube.Update(ctx, web)).To(Succeed())
		web.Status = status
		Expect(kube.Status().Update(ctx, web)).To(Succeed())
	}
	// stored is nil for a pod that is gone.
	stored := func(pod *corev1.Pod) *corev1.Pod {
		found := &corev1.Pod{}
		if apierrors.IsNotFound(kube.Get(ctx, client.ObjectKeyFromObject(pod), found)) {
			return nil
		}
		return found
	}
	evict := func(pod *corev1.Pod) error { return handover.Evict(ctx, starter.Evicting(kube), pod) }
	advance := func() {
		controller := &podhandover.Controller{Kube: kube, Clock: clock, Recorder: &corerig.Events{}}
		Expect(controller.Reconcile(ctx, stored(old))).Error().NotTo(HaveOccurred())
	}
	withVolume := func(mode corev1.PersistentVolumeAccessMode) func(*appsv1.Deployment) {
		return func(d *appsv1.Deployment) {
			claim := &corev1.PersistentVolumeClaim{ObjectMeta: meta("data")}
			claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
			Expect(kube.Create(ctx, claim)).To(Succeed())
			source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		}
	}

	BeforeEach(func() {
		clock = clocktesting.NewFakeClock(time.Now().Truncate(time.Second))
		web = &appsv1.Deployment{ObjectMeta: meta("web"),
			Spec: appsv1.DeploymentSpec{Selector: selector, ProgressDeadlineSeconds: new(int32(600))}}
		drained := corev1.NodeSpec{Taints: []corev1.Taint{karpv1.DisruptedNoScheduleTaint}}
		kube = fake.NewClientBuilder().WithObjects(web, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "stays"}},
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "goes"}, Spec: drained},
			&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "goes-too"}, Spec: drained}).Build()
		starter = &handover.Starter{Kube: kube, Clock: clock}
		old = addPod("old", "goes", corev1.ConditionTrue)
	})

	DescribeTable("goes ahead at once", func(change func(*appsv1.Deployment)) {
		edit(change)
		Expect(evict(old)).To(Succeed())
		Expect(stored(old)).To(BeNil())
	},
		Entry("with Recreate", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }),
		Entry("with no surge", func(d *appsv1.Deployment) {
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("0%"))}
		}),
		Entry("with a volume of one node", withVolume(corev1.ReadWriteOnce)),
		Entry("with a ready replica on a node that stays", func(*appsv1.Deployment) { addPod("other", "stays", corev1.ConditionTrue) }),
	)

	DescribeTable("begins a handover", func(change func(*appsv1.Deployment)) {
		edit(change)
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		Expect(stored(old).Labels).To(Equal(map[string]string{"app": "web"}))
		Expect(stored(old).OwnerReferences).To(ContainElement(And(HaveField("UID", web.UID), HaveField("Controller", BeNil()))))
	},
		Entry("with a shared volume", withVolume(corev1.ReadWriteMany)),
		Entry("if the other replica is not ready", func(*appsv1.Deployment) { addPod("other", "stays", corev1.ConditionFalse) }),
		Entry("if a rollout has passed its deadline", func(d *appsv1.Deployment) { d.Status.Replicas, d.Status.UpdatedReplicas = 2, 1 }),
	)

	It("waits for a rollout, and changes nothing until that has stalled", func() {
		edit(func(d *appsv1.Deployment) {
			d.Status.Replicas, d.Status.UpdatedReplicas = 2, 1
			d.Status.Conditions = []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentProgressing, Status: corev1.ConditionTrue, LastUpdateTime: metav1.NewTime(clock.Now())},
			}
		})
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		Expect(stored(old).ResourceVersion).To(Equal(old.ResourceVersion))
		clock.Step(10 * time.Minute)
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		Expect(handover.UnderWay(stored(old))).To(BeTrue())
	})

	It("makes one handover for all the replicas that leave, and waits for minReadySeconds", func() {
		edit(func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 30 })
		other := addPod("other", "goes-too", corev1.ConditionTrue)
		Expect(evict(other)).To(MatchError(handover.ErrWaiting))
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		Expect(stored(other).Labels).To(HaveKey(hash))
		addPod("new", "stays", corev1.ConditionTrue)
		advance()
		Expect(stored(old)).NotTo(BeNil())
		clock.Step(30 * time.Second)
		advance()
		Expect(stored(old)).To(BeNil())
		Expect(evict(other)).To(Succeed())
	})

	DescribeTable("takes a successor that has landed on a node that goes, and hands that over in turn", func(node string) {
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		successor := addPod("new", node, corev1.ConditionTrue)
		Expect(evict(successor)).To(MatchError(handover.ErrWaiting))
		advance()
		Expect(stored(old)).To(BeNil())
		Expect(evict(successor)).To(MatchError(handover.ErrWaiting))
		Expect(handover.UnderWay(stored(successor))).To(BeTrue())
	}, Entry(nil, "goes"), Entry(nil, "goes-too"))

	It("ends a handover if the Deployment is scaled to zero", func() {
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		edit(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(0)) })
		advance()
		Expect(stored(old)).To(BeNil())
	})

	It("leaves the pod of a deleted Deployment to the garbage collector", func() {
		Expect(evict(old)).To(MatchError(handover.ErrWaiting))
		Expect(kube.Delete(ctx, web)).To(Succeed())
		advance()
		Expect(stored(old).OwnerReferences).To(ContainElement(HaveField("UID", web.UID)))
	})

	It("goes ahead on a deleted node, once no handover could begin for ten minutes", func() {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "deleted", Finalizers: []string{karpv1.TerminationFinalizer}}}
		Expect(errors.Join(kube.Create(ctx, node), kube.Delete(ctx, node))).To(Succeed())
		pod := addPod("pod", node.Name, corev1.ConditionTrue)
		starter.Kube = failingPatches(kube, apierrors.NewInternalError(errors.New("a webhook is down")))
		Expect(evict(pod)).To(MatchError(ContainSubstring("a webhook is down")))
		clock.Step(11 * time.Minute)
		Expect(evict(pod)).To(Succeed())
	})

	It("gives the pod back at the deadline, and waits twice as long after each failure", func() {
		for _, pause := range []time.Duration{time.Hour, 2 * time.Hour} {
			Expect(starter.Prepare(ctx, old)).To(MatchError(handover.ErrWaiting))
			clock.Step(10 * time.Minute)
			advance()
			Expect(stored(old)).To(And(HaveField("Labels", old.Labels), HaveField("OwnerReferences", old.OwnerReferences)))
			clock.Step(pause - time.Second)
			Expect(starter.Prepare(ctx, old)).To(MatchError(handover.ErrGivenUp))
			clock.Step(time.Second)
		}
	})

	Context("under a budget that one replica can never satisfy", func() {
		evictable := func() bool {
			_, allowed := lo.Must(pdb.NewLimits(ctx, starter.Planning(kube))).CanEvictPods([]*corev1.Pod{old}, clock, nil)
			return allowed
		}
		BeforeEach(func() {
			Expect(kube.Create(ctx, &policyv1.PodDisruptionBudget{
				ObjectMeta: meta("web"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MinAvailable: new(intstr.FromInt32(1))},
				Status: policyv1.PodDisruptionBudgetStatus{ExpectedPods: 1, DesiredHealthy: 1, CurrentHealthy: 1},
			})).To(Succeed())
		})

		It("is planned for only if a handover is possible", func() {
			Expect(evictable()).To(BeTrue())
			edit(withVolume(corev1.ReadWriteOnce))
			Expect(evictable()).To(BeFalse())
		})

		It("is no longer planned for once a policy has refused the handover", func() {
			starter.Kube = failingPatches(kube, apierrors.NewForbidden(corev1.Resource("pods"), "old", errors.New("labels are fixed")))
			Expect(starter.Prepare(ctx, old)).To(MatchError(handover.ErrGivenUp))
			Expect(evictable()).To(BeFalse())
		})
	})
})
