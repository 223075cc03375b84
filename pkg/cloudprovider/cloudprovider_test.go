package cloudprovider_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var beGone = MatchError(core.IsNodeClaimNotFoundError, "IsNodeClaimNotFoundError")

var _ = Describe("A launched claim", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var claim *karpv1.NodeClaim
	var server simulator.Server
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(spec{})
		claim = r.Claim(class)
		server = r.Launch(claim)
		r.Simulator.ResetCalls()
	})
	// deleteAll calls Delete as core does. Waiting must never be an error.
	deleteAll := func(ctx context.Context, claims ...*karpv1.NodeClaim) {
		GinkgoHelper()
		for round := 0; len(claims) > 0; round++ {
			Expect(round).To(BeNumerically("<", 60))
			claims = lo.Filter(claims, func(c *karpv1.NodeClaim, _ int) bool {
				err := r.Cloud.Delete(ctx, c)
				Expect(core.IgnoreNodeClaimNotFoundError(err)).To(Succeed())
				return err == nil
			})
			r.Clock.Step(5 * time.Second)
		}
	}

	DescribeTable("is deleted with its root disk and no other", func(ctx SpecContext, others int, facts simulator.Facts, forget bool) {
		r.Simulator.Configure(func(c *simulator.Config) {
			c.Facts, c.Delays = facts, simulator.Delays{SoftStop: 20 * time.Second, PendingDelete: 10 * time.Second, DiskBusy: 10 * time.Second}
		})
		volume := r.Simulator.AddVolume(server.Zone, "pvc-1", 10)
		clone := r.Simulator.SeedDisk(simulator.Disk{Title: server.Disks[0].Title, Labels: server.Disks[0].Labels})
		Expect(r.Simulator.AttachDisk(server.UUID, volume)).To(Succeed())
		Expect(r.Simulator.AttachDisk(server.UUID, clone)).To(Succeed())
		if forget {
			delete(claim.Annotations, v1alpha1.AnnotationRootDisk)
		}
		claims := []*karpv1.NodeClaim{claim}
		for range others {
			claims = append(claims, r.Claim(class))
			r.Launch(claims[len(claims)-1])
		}
		deleteAll(ctx, claims...)
		Expect(r.Simulator.Servers()).To(BeEmpty())
		Expect(r.Simulator.Disks()).To(ConsistOf(HaveField("UUID", volume), HaveField("UUID", clone)))
		Expect(r.Simulator.CallsTo("POST", "/server/*/stop")).To(HaveLen(len(claims)))
		Expect(r.Cloud.Delete(ctx, claim)).To(beGone)
	},
		Entry("alone", 0, simulator.Facts{}, false),
		Entry("among many", 5, simulator.Facts{}, false),
		Entry("when a stopping server still says started", 0, simulator.Facts{StartedWhileStopping: true}, false),
		Entry("without the annotation that names the disk", 0, simulator.Facts{}, true),
	)

	It("loses its root disk after its server was deleted by hand", func(ctx SpecContext) {
		Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())
		r.Restart()
		deleteAll(ctx, claim)
		Expect(r.Simulator.Disks()).To(BeEmpty())
	})

	It("leaks no root disk when UpCloud ignores disk labels at creation", func(ctx SpecContext) {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.IgnoreDiskLabels = true })
		unlabelled := r.Claim(class)
		r.Launch(unlabelled)
		deleteAll(ctx, claim, unlabelled)
		Expect(r.Simulator.Disks()).To(BeEmpty())
	})

	DescribeTable("keeps the disk that its annotation names", func(ctx SpecContext, change func(ctx context.Context, disk string)) {
		Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())
		change(ctx, server.Disks[0].UUID)
		deleteAll(ctx, claim)
		Expect(r.Simulator.CallsTo("DELETE", "/storage/*")).To(BeEmpty())
	},
		Entry("once it has lost our labels", func(_ context.Context, disk string) { Expect(r.Simulator.SetDiskLabels(disk, nil)).To(Succeed()) }),
		Entry("once it is attached to another server", func(_ context.Context, disk string) {
			Expect(r.Simulator.AttachDisk(r.Simulator.SeedServer(simulator.Server{Hostname: "rescue"}), disk)).To(Succeed())
		}),
		Entry("once a PersistentVolume names it", func(ctx context.Context, disk string) {
			volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "rescued"}}
			volume.Spec.CSI = &corev1.CSIPersistentVolumeSource{Driver: v1alpha1.CSIDriver, VolumeHandle: disk}
			Expect(r.Kube.Create(ctx, volume)).To(Succeed())
		}),
	)

	DescribeTable("cannot be used to delete or restart a server", func(ctx SpecContext, labels map[string]string) {
		foreign := r.Simulator.SeedServer(simulator.Server{Hostname: "database", Labels: labels})
		claim.Status.ProviderID = "upcloud:////" + foreign
		Expect(r.Cloud.Delete(ctx, claim)).To(beGone)
		Expect(r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)).To(beGone)
		Expect(r.Simulator.Changes()).NotTo(ContainElement(HaveField("Action", Not(Equal(simulator.Created)))))
	},
		Entry("with no labels", nil),
		Entry("of another cluster", map[string]string{v1alpha1.ServerLabelManagedBy: "other"}),
		Entry("of another cluster of the same name", map[string]string{v1alpha1.ServerLabelManagedBy: rig.ClusterName, v1alpha1.ServerLabelClusterID: "other"}),
	)

	It("is not found, with no call, under a provider ID that cannot be ours", func(ctx SpecContext) {
		claim.Status.ProviderID = "Provider:///AZ/i-01234567890123456"
		Expect(r.Cloud.Delete(ctx, claim)).To(beGone)
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).Error().To(beGone)
		Expect(r.Simulator.Calls()).To(BeEmpty())
	})

	DescribeTable("is not gone", func(ctx SpecContext, fault simulator.Fault) {
		r.Simulator.Inject(fault)
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).Error().To(And(HaveOccurred(), Not(beGone)))
		Expect(r.Cloud.Delete(ctx, claim)).To(And(HaveOccurred(), Not(beGone)))
		Expect(r.Cloud.List(ctx)).Error().To(HaveOccurred())
	},
		Entry("on a proxy's 404", simulator.Fault{Status: 404, Format: simulator.NotJSON}),
		Entry("on a 404 about something else", simulator.Fault{Status: 404, Code: "RESOURCE_NOT_FOUND", Format: simulator.Problem}),
		Entry("on a 403", simulator.Fault{Status: 403, Code: "SERVER_FORBIDDEN"}),
	)

	Describe("is listed", func() {
		ids := func(ctx context.Context) []string {
			GinkgoHelper()
			r.Clock.Step(20 * time.Second)
			listed, err := r.Cloud.List(ctx)
			Expect(err).NotTo(HaveOccurred())
			return lo.Map(listed, func(c *karpv1.NodeClaim, _ int) string { return c.Status.ProviderID })
		}
		It("when stopped, among over a thousand, in one call for each page", func(ctx SpecContext) {
			Expect(r.Simulator.StopServer(server.UUID)).To(Succeed())
			for range 1000 {
				r.Simulator.SeedServer(simulator.Server{Hostname: "old", Labels: map[string]string{v1alpha1.ServerLabelManagedBy: rig.ClusterName}})
			}
			Expect(ids(ctx)).To(And(HaveLen(1001), ContainElement(claim.Status.ProviderID)))
			Expect(r.Simulator.Calls()).To(HaveLen(2))
		})
		It("when UpCloud's list leaves it out, until its UUID answers 404", func(ctx SpecContext) {
			Expect(r.Simulator.SetServerLabels(server.UUID, nil)).To(Succeed())
			Expect(ids(ctx)).To(ConsistOf(claim.Status.ProviderID))
			Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())
			Expect(ids(ctx)).To(BeEmpty())
		})
		It("alone when the filter is dropped and entries have no labels, at one details call a minute each", func(ctx SpecContext) {
			r.Simulator.Configure(func(c *simulator.Config) { c.Facts = simulator.Facts{IgnoreLabelFilter: true, ListWithoutLabels: true} })
			r.Simulator.SeedServer(simulator.Server{Hostname: "database"})
			r.Simulator.SeedServer(simulator.Server{Hostname: "twin", Labels: lo.Assign(server.Labels, map[string]string{v1alpha1.ServerLabelClusterID: "other"})})
			for range 3 {
				Expect(ids(ctx)).To(ConsistOf(claim.Status.ProviderID))
			}
			Expect(r.Simulator.CallsTo("GET", "/server/*")).To(HaveLen(3))
		})
	})

	It("is restarted once for each operation, and replaced if it is not running", func(ctx SpecContext) {
		Expect(r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)).To(Succeed())
		Expect(r.Cloud.Reboot(ctx, claim, "1", karpv1.DisruptionReasonUnhealthy)).To(Succeed())
		Expect(r.Simulator.CallsTo("POST", "/server/*/restart")).To(HaveLen(1))
		Expect(r.Simulator.SetServerState(server.UUID, simulator.StateStopped)).To(Succeed())
		Expect(r.Cloud.Reboot(ctx, claim, "2", karpv1.DisruptionReasonUnhealthy)).To(MatchError(core.IsNodeRebootFailedError, "IsNodeRebootFailedError"))
	})

	It("has repair policies that core accepts", func(ctx SpecContext) {
		options := &coreoptions.Options{FeatureGates: coreoptions.FeatureGates{NodeRepair: true}}
		matcher, err := health.NewRepairPolicyMatcher(options.ToContext(ctx), r.Cloud)
		Expect(err).NotTo(HaveOccurred())
		Expect(matcher.Matches(corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown})).To(BeTrue())
		Expect(matcher.Matches(corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionFalse})).To(BeFalse())
	})

	It("gives core an error, not types without offerings, for nodes whose UKS cluster cannot be found", func(ctx SpecContext) {
		pool := r.Pool(r.Class(spec{Bootstrap: &v1alpha1.Bootstrap{UKS: &v1alpha1.UKSBootstrap{ClusterID: "typo"}}}))
		Expect(r.Cloud.GetInstanceTypes(ctx, pool)).Error().NotTo(HaveOccurred())
		pool.Status.Nodes = new(int64(1))
		Expect(r.Cloud.GetInstanceTypes(ctx, pool)).Error().To(MatchError(ContainSubstring("is unknown")))
	})

	It("keeps a claim, and its server, while the server has another cluster identity", func(ctx SpecContext) {
		claim := r.Claim(r.Class(spec{}))
		server := r.Launch(claim)
		Expect(r.Simulator.SetServerLabels(server.UUID, lo.Assign(server.Labels, map[string]string{v1alpha1.ServerLabelClusterID: "earlier"}))).To(Succeed())
		r.Simulator.ResetCalls()
		Expect(r.Cloud.Delete(ctx, claim)).To(Succeed())
		Expect(r.Simulator.Calls()).To(HaveEach(HaveField("Method", "GET")))

		Expect(r.Simulator.SetServerLabels(server.UUID, server.Labels)).To(Succeed())
		Eventually(r.Cloud.Delete).WithArguments(ctx, claim).Should(beGone)
		Expect(r.Simulator.Disks()).NotTo(ContainElement(HaveField("UUID", server.Disks[0].UUID)))
	})

	It("launches with no SSH key when UpCloud would make a password by default", func() {
		r.Simulator.Configure(func(c *simulator.Config) { c.Facts.PasswordByDefault = true })
		Expect(r.Launch(r.Claim(r.Class(spec{}))).SSHKeys).To(BeEmpty())
	})

	It("keeps the Node of a vanished server, out of service, until its volumes are released", func(ctx SpecContext) {
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: claim.Status.ProviderID}, Status: corev1.NodeStatus{
			VolumesInUse: []corev1.UniqueVolumeName{"data"}, VolumesAttached: []corev1.AttachedVolume{{Name: "data"}},
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		}}
		node.Name, claim.Status.NodeName = claim.Name, claim.Name
		Expect(r.Kube.Create(ctx, node)).To(Succeed())
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
		Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())

		Expect(r.Cloud.Delete(ctx, claim)).To(Succeed())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect(node.Spec.Taints).To(BeEmpty(), "while its kubelet still answers")

		node.Status.Conditions[0].Status = corev1.ConditionUnknown
		Expect(r.Kube.Status().Update(ctx, node)).To(Succeed())
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).NotTo(BeNil())
		Expect(r.Cloud.Delete(ctx, claim)).To(Succeed())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect(node.Spec.Taints).To(HaveExactElements(HaveField("Key", corev1.TaintNodeOutOfService)))

		node.Status.VolumesAttached = nil
		Expect(r.Kube.Status().Update(ctx, node)).To(Succeed())
		Expect(r.Cloud.Get(ctx, claim.Status.ProviderID)).Error().To(beGone)
		Expect(r.Cloud.Delete(ctx, claim)).To(beGone)
	})

	It("has no instance types for another provider's pool", func(ctx SpecContext) {
		pool := r.Pool(class)
		pool.Spec.Template.Spec.NodeClassRef.Kind = "EC2NodeClass"
		Expect(r.Cloud.GetInstanceTypes(ctx, pool)).To(BeEmpty())
	})
})
