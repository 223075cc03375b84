package lifecycle_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/lifecycle"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var suiteT *testing.T

func TestLifecycle(t *testing.T) {
	suiteT = t
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lifecycle")
}

func newController(r *rig.Rig) *lifecycle.Controller {
	return lifecycle.NewController(lifecycle.Config{
		Kube: r.Kube, Live: r.Kube, Recorder: r.Recorder, Clock: r.Clock,
		Client: r.Client, Cluster: r.Cluster, Servers: r.Servers, Labeler: r.Labeler, Deleter: r.Deleter, Attempts: r.Attempts,
		Availability: r.InstanceTypes.Availability,
	}, rules.Policy{})
}

// stale is a cache that has yet to hear of any NodeClaim.
type stale struct{ client.Client }

func (stale) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return fake.NewClientBuilder().Build().List(ctx, list, options...)
}

// stamping is an API server with a Lease that is renewed every 10 s by a kubelet whose clock is an hour behind.
type stamping struct {
	client.Client
	now func() time.Time
}

func (s stamping) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := s.Client.Get(ctx, key, object, options...)
	if lease, ok := object.(*coordinationv1.Lease); ok {
		renewed := s.now().Truncate(10 * time.Second)
		lease.Spec.RenewTime = new(metav1.NewMicroTime(renewed.Add(-time.Hour)))
		lease.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet", Time: new(metav1.NewTime(renewed))}}
	}
	return err
}

var _ = Describe("A pass", func() {
	var r *rig.Rig
	var controller *lifecycle.Controller
	var claim *karpv1.NodeClaim
	var server simulator.Server
	var node *corev1.Node
	var lease *coordinationv1.Lease

	BeforeEach(func(ctx SpecContext) {
		r = rig.New(simulator.Config{})
		controller = newController(r)
		claim = r.Claim(r.Class(v1alpha1.UpCloudNodeClassSpec{}))
		server = r.Launch(claim)
		claim.Status.NodeName = claim.Name
		node = &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}}
		lease = &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Name: node.Name, Namespace: corev1.NamespaceNodeLease}, Spec: coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(40))},
		}
		Expect([]error{r.Kube.Update(ctx, claim), r.Kube.Create(ctx, node), r.Kube.Create(ctx, lease)}).To(HaveEach(Succeed()))
	})
	// run makes the passes that the controller asks for.
	run := func(ctx context.Context, d time.Duration, kubeletAlive bool) {
		GinkgoHelper()
		for end := r.Clock.Now().Add(d); r.Clock.Now().Before(end); {
			if kubeletAlive {
				lease.Spec.RenewTime = new(metav1.NewMicroTime(r.Clock.Now()))
				Expect(r.Kube.Update(ctx, lease)).To(Succeed())
			}
			result, err := controller.Reconcile(ctx)
			Expect(err).NotTo(HaveOccurred())
			r.Clock.Step(result.RequeueAfter)
		}
	}
	claims := func(ctx context.Context) ([]karpv1.NodeClaim, error) {
		list := &karpv1.NodeClaimList{}
		err := r.Kube.List(ctx, list)
		return list.Items, err
	}

	It("costs one list of servers every 15 s and one of disks a minute, while all is well", func(ctx SpecContext) {
		r.Simulator.ResetCalls()
		run(ctx, 2*time.Minute, true)
		Expect(r.Simulator.CallsTo(http.MethodGet, "/server")).To(HaveLen(8))
		Expect(r.Simulator.Calls()).To(HaveLen(10))
	})

	It("keeps a node that UpCloud does not find for as long as its kubelet renews its Lease, and no longer", func(ctx SpecContext) {
		Expect(r.Simulator.Misreport(server.UUID, simulator.Absent, time.Hour)).To(Succeed())
		run(ctx, 5*time.Minute, true)
		Expect(claims(ctx)).To(HaveLen(1))
		run(ctx, time.Minute, false)
		Eventually(claims).WithContext(ctx).Should(BeEmpty())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect(node.Spec.Taints).To(HaveExactElements(HaveField("Key", corev1.TaintNodeOutOfService)))
	})

	It("keeps a node with a slow clock that UpCloud calls stopped", func(ctx SpecContext) {
		controller.Live = stamping{r.Kube, r.Clock.Now}
		r.Clock.SetTime(r.Clock.Now().Truncate(10 * time.Second).Add(20 * time.Second))
		Expect(r.Simulator.Misreport(server.UUID, simulator.StateStopped, time.Hour)).To(Succeed())
		run(ctx, 2*time.Minute, false)
		Expect(claims(ctx)).To(HaveLen(1))
	})

	DescribeTable("keeps a stopped server while the balance is not above zero", func(ctx SpecContext, maxDebt, credits float64) {
		r.Simulator.Configure(func(c *simulator.Config) { c.MaxDebt = maxDebt })
		r.Simulator.SetCredits(credits)
		Expect(r.Simulator.StopServer(server.UUID)).To(Succeed())
		Eventually(func() ([]karpv1.NodeClaim, error) {
			run(ctx, 15*time.Second, false)
			return claims(ctx)
		}).Should(ConsistOf(HaveField("Annotations", HaveKey(v1alpha1.AnnotationInterruptionHeld))))
	}, Entry("at zero", 0.0, 0.0), Entry("in debt", 5000.0, -100.0))

	It("deletes no server on the word of the cache", func(ctx SpecContext) {
		controller.Kube = stale{r.Kube}
		r.Simulator.ResetCalls()
		run(ctx, 2*time.Minute, true)
		Expect(r.Simulator.Calls()).To(HaveEach(HaveField("Method", http.MethodGet)))
	})

	It("replaces a stopped server while calls about disks and an orphan hang", func(ctx SpecContext) {
		orphan := r.Simulator.SeedServer(simulator.Server{Labels: server.Labels})
		r.Simulator.Inject(simulator.Fault{Path: "/server/" + orphan, Hang: simulator.Forever})
		r.Simulator.Inject(simulator.Fault{Path: "/storage/*", Hang: simulator.Forever})
		Expect(r.Simulator.StopServer(server.UUID)).To(Succeed())
		run(ctx, 15*time.Second, false)
		Eventually(claims).WithContext(ctx).Should(BeEmpty())
	})
})
