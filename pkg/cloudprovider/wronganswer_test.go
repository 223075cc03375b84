package cloudprovider_test

import (
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("One wrong answer", func() {
	var r *rig.Rig
	var claim *karpv1.NodeClaim
	var server simulator.Server
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		claim = r.Claim(r.Class(spec{}))
		server = r.Launch(claim)
	})
	denyOnce := func(method, path string) {
		r.Simulator.Inject(simulator.Fault{Method: method, Path: path, Status: http.StatusNotFound, Code: "SERVER_NOT_FOUND", Times: 1})
	}
	join := func(ctx SpecContext, ready corev1.ConditionStatus) *corev1.Node {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: claim.Name}, Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}, Status: corev1.NodeStatus{
			VolumesInUse: []corev1.UniqueVolumeName{"data"}, VolumesAttached: []corev1.AttachedVolume{{Name: "data"}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
		}}
		claim.Status.NodeName = node.Name
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		Expect([]error{r.Kube.Create(ctx, node), r.Kube.Update(ctx, claim)}).To(HaveEach(Succeed()))
		return node
	}
	deleteAsCoreDoes := func(ctx SpecContext) {
		GinkgoHelper()
		Eventually(func() error { r.Clock.Step(5 * time.Second); return r.Cloud.Delete(ctx, claim) }).WithTimeout(time.Minute).Should(beGone)
		Expect(r.Simulator.Servers()).To(BeEmpty())
		Expect(r.Simulator.Disks()).To(BeEmpty())
	}

	DescribeTable("leaks no server or root disk from a deletion", func(ctx SpecContext, method, path string, diskKnown bool) {
		if !diskKnown {
			delete(claim.Annotations, v1alpha1.AnnotationRootDisk)
		}
		denyOnce(method, path)
		deleteAsCoreDoes(ctx)
	},
		Entry("to the lookup", http.MethodGet, "/server/*", true),
		Entry("to the lookup, with no disk to ask", http.MethodGet, "/server/*", false),
		Entry("to the stop", http.MethodPost, "/server/*/stop", true),
		Entry("to the stop, with no disk to ask", http.MethodPost, "/server/*/stop", false),
		Entry("to the deletion", http.MethodDelete, "/server/*", true),
	)

	It("does not have core collect a registered claim", func(ctx SpecContext) {
		join(ctx, corev1.ConditionUnknown)
		Expect(r.Simulator.Misreport(server.UUID, simulator.Absent, time.Minute)).To(Succeed())
		r.Clock.Step(20 * time.Second)
		Expect(r.Cloud.List(ctx)).To(ConsistOf(HaveField("Status.ProviderID", claim.Status.ProviderID)))
	})

	DescribeTable("does not free the volumes of a running server, or have core drop its Node", func(ctx SpecContext, ready corev1.ConditionStatus, lasting bool) {
		node := join(ctx, ready)
		if lasting {
			Expect(r.Simulator.Misreport(server.UUID, simulator.Absent, time.Minute)).To(Succeed())
		}
		denyOnce(http.MethodGet, "/server/*")
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).NotTo(BeNil())
		denyOnce(http.MethodGet, "/server/*")
		Expect(r.Cloud.Delete(ctx, claim)).To(Succeed())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect(node.Spec.Taints).To(BeEmpty())
	},
		Entry("whose kubelet is cut off", corev1.ConditionUnknown, false),
		Entry("whose kubelet is alive but not Ready, however long it lasts", corev1.ConditionFalse, true),
	)

	It("does not have core drop a live Node that has no claim", func(ctx SpecContext) {
		join(ctx, corev1.ConditionFalse)
		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
		denyOnce(http.MethodGet, "/server/*")
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).NotTo(BeNil())
	})

	It("about a foreign server fails no list, even if lists have no labels", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts = simulator.Facts{IgnoreLabelFilter: true, ListWithoutLabels: true} })
		r.Simulator.Inject(simulator.Fault{Path: "/server/" + r.Simulator.SeedServer(simulator.Server{}), Status: http.StatusInternalServerError})
		Expect(r.Servers.List(ctx, 0)).To(And(HaveField("Servers", HaveKey(server.UUID)), HaveField("Partial", true)))
	})

	DescribeTable("does not turn a reboot into a replacement", func(ctx SpecContext, method, path string) {
		denyOnce(method, path)
		Expect(r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)).NotTo(Satisfy(func(err error) bool { return core.IsNodeClaimNotFoundError(err) || core.IsNodeRebootFailedError(err) }))
		Expect(r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)).To(Succeed())
		Expect(r.Simulator.Changes()).To(ContainElement(HaveField("Action", simulator.Restarted)))
	},
		Entry("to the lookup", http.MethodGet, "/server/*"),
		Entry("to the restart", http.MethodPost, "/server/*/restart"),
	)

	DescribeTable("from a tagging tool leaks no server whose hostname is not its claim's name", func(ctx SpecContext, name string, diskKnown bool) {
		deleteAsCoreDoes(ctx)
		claim = &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "dotted", CreationTimestamp: claim.CreationTimestamp}, Spec: claim.Spec}
		Expect(r.Kube.Create(ctx, claim)).To(Succeed())
		server = r.Launch(claim)
		if diskKnown {
			// As after a restore from a backup.
			claim.UID = "restored"
		} else {
			delete(claim.Annotations, v1alpha1.AnnotationRootDisk)
		}
		Expect(r.Simulator.SetServerLabels(server.UUID, map[string]string{"team": "research"})).To(Succeed())
		deleteAsCoreDoes(ctx)
	},
		Entry("known by the digest in its hostname", "gpu.inference-abcde", false),
		Entry("known by its root disk", "gpu.inference-abcde", true),
	)
})
