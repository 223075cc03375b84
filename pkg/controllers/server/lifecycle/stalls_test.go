package lifecycle_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/lifecycle"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("An orphan that cannot be removed yet", func() {
	var r *rig.Rig
	var controller *lifecycle.Controller
	var claim *karpv1.NodeClaim
	var server simulator.Server
	var liveLists int
	var budgetBlocks atomic.Bool

	BeforeEach(func(ctx SpecContext) {
		r, liveLists = rig.New(simulator.Config{}), 0
		claim = r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{}))
		server = r.Launch(claim)
		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())

		controller = newController(r)
		controller.Live = interceptor.NewClient(r.Kube.(client.WithWatch), interceptor.Funcs{
			List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				liveLists++
				return kube.List(ctx, list, options...)
			},
		})
		controller.Kube = interceptor.NewClient(r.Kube.(client.WithWatch), interceptor.Funcs{
			// The cache never hears of a NodeClaim. It needs no index of pods, as all are on one Node.
			List: func(ctx context.Context, kube client.WithWatch, list client.ObjectList, _ ...client.ListOption) error {
				if _, claims := list.(*karpv1.NodeClaimList); claims {
					return nil
				}
				return kube.List(ctx, list)
			},
			SubResourceCreate: func(ctx context.Context, kube client.Client, _ string, pod, eviction client.Object, _ ...client.SubResourceCreateOption) error {
				if budgetBlocks.Load() {
					return apierrors.NewTooManyRequests("the disruption budget allows no eviction", 0)
				}
				return kube.Delete(ctx, pod, &client.DeleteOptions{DryRun: eviction.(*policyv1.Eviction).DeleteOptions.DryRun})
			},
		})
	})
	run := func(ctx context.Context, d time.Duration) {
		GinkgoHelper()
		for end := r.Clock.Now().Add(d); r.Clock.Now().Before(end); {
			result, err := controller.Reconcile(ctx)
			Expect(err).NotTo(HaveOccurred())
			r.Clock.Step(result.RequeueAfter)
		}
	}
	expectNoLoad := func(ctx context.Context) {
		GinkgoHelper()
		run(ctx, 2*time.Minute)
		Expect(liveLists).NotTo(BeZero(), "the verdict was confirmed")
		liveLists = 0
		run(ctx, 10*time.Minute)
		Expect(liveLists).To(BeZero())
	}
	restoreClaim := func(ctx context.Context) {
		GinkgoHelper()
		claim.ResourceVersion = ""
		Expect(r.Kube.Create(ctx, claim)).To(Succeed())
	}
	deletions := func() []simulator.Call { return r.Simulator.CallsTo(http.MethodDelete, "") }

	Describe("a server with a pod", func() {
		var pod *corev1.Pod
		BeforeEach(func(ctx SpecContext) {
			budgetBlocks.Store(true)
			pod = &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "tenant", Namespace: "default"}, Spec: corev1.PodSpec{NodeName: claim.Name}}
			Expect(r.Kube.Create(ctx, pod)).To(Succeed())
			Expect(r.Kube.Create(ctx, &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID},
				Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
			})).To(Succeed())
		})

		It("lists nothing while a disruption budget blocks the drain, and goes once it does not", func(ctx SpecContext) {
			expectNoLoad(ctx)
			Expect(deletions()).To(BeEmpty())
			budgetBlocks.Store(false)
			run(ctx, time.Minute)
			Expect(r.Simulator.Servers()).To(BeEmpty())
		})

		It("lists nothing while the pod must not be disrupted, and goes once the pod has", func(ctx SpecContext) {
			budgetBlocks.Store(false)
			pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
			Expect(r.Kube.Update(ctx, pod)).To(Succeed())
			expectNoLoad(ctx)
			Expect(r.Kube.Delete(ctx, pod)).To(Succeed())
			run(ctx, time.Minute)
			Expect(r.Simulator.Servers()).To(BeEmpty())
		})

		It("keeps its pod if its NodeClaim came back meanwhile, though the cache does not know", func(ctx SpecContext) {
			expectNoLoad(ctx)
			restoreClaim(ctx)
			budgetBlocks.Store(false)
			run(ctx, 5*time.Minute)
			Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(Succeed())
			Expect(deletions()).To(BeEmpty())
		})
	})

	It("is confirmed once a minute while UpCloud refuses to delete it, and goes once it does not", func(ctx SpecContext) {
		mend := r.Simulator.Inject(simulator.Fault{Method: http.MethodDelete, Path: "/server/*", Status: http.StatusForbidden, Code: "SERVER_FORBIDDEN"})
		run(ctx, 30*time.Minute)
		Expect(deletions()).NotTo(BeEmpty())
		liveLists = 0
		run(ctx, 10*time.Minute)
		Expect(liveLists).To(BeNumerically("<=", 2*10), "two lists for each confirmation")
		mend()
		run(ctx, 5*time.Minute)
		Expect(r.Simulator.Servers()).To(BeEmpty())
		Expect(r.Simulator.Disks()).To(BeEmpty())
	})

	Describe("a root disk", func() {
		var volume *corev1.PersistentVolume
		BeforeEach(func(ctx SpecContext) {
			Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())
			volume = &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "promoted"}}
			volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: v1alpha1.CSIDriver, VolumeHandle: server.Disks[0].UUID}
			Expect(r.Kube.Create(ctx, volume)).To(Succeed())
		})

		It("lists nothing while a volume names it, and goes once none does", func(ctx SpecContext) {
			expectNoLoad(ctx)
			Expect(deletions()).To(BeEmpty())
			Expect(r.Kube.Delete(ctx, volume)).To(Succeed())
			run(ctx, 3*time.Minute)
			Expect(r.Simulator.Disks()).To(BeEmpty())
		})

		It("lists nothing in a dry run", func(ctx SpecContext) {
			controller.Policy.DryRun = true
			Expect(r.Kube.Delete(ctx, volume)).To(Succeed())
			expectNoLoad(ctx)
			Expect(deletions()).To(BeEmpty())
		})

		It("stays if its NodeClaim came back meanwhile, though the cache does not know", func(ctx SpecContext) {
			expectNoLoad(ctx)
			claim.Status.ProviderID = ""
			restoreClaim(ctx)
			Expect(r.Kube.Delete(ctx, volume)).To(Succeed())
			run(ctx, 5*time.Minute)
			Expect(deletions()).To(BeEmpty())
		})
	})
})
