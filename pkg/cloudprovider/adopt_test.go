package cloudprovider_test

import (
	"errors"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	core "sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A NodeClaim restored from a backup", func() {
	var (
		r      *rig.Rig
		class  *v1alpha1.UpCloudNodeClass
		backup *karpv1.NodeClaim
		server simulator.Server
	)
	beRetried := Satisfy(func(err error) bool {
		_, retried := errors.AsType[*core.CreateError](err)
		return retried && !core.IsNodeClassNotReadyError(err) && !core.IsInsufficientCapacityError(err)
	})
	lose := func(ctx SpecContext, wanted spec) {
		r = rig.New(simulator.Config{})
		class = r.Class(wanted)
		backup = r.Claim(class)
		server = r.Launch(backup)
		Expect(r.Kube.Delete(ctx, backup)).To(Succeed())
		r.Clock.Step(90 * time.Minute)
	}
	restore := func(ctx SpecContext) *karpv1.NodeClaim {
		claim := &karpv1.NodeClaim{Spec: backup.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: backup.Name, UID: uuid.NewUUID(), CreationTimestamp: metav1.NewTime(r.Clock.Now()), Labels: backup.Labels, Annotations: backup.Annotations,
		}}
		Expect(r.Kube.Create(ctx, claim)).To(Succeed())
		return claim
	}
	restart := func() { r.Restart(); r.Refresh() }
	poll := func(ctx SpecContext) { Expect(r.Servers.List(ctx, 0)).NotTo(BeNil()) }
	addNode := func(ctx SpecContext, labels map[string]string) *corev1.Node {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: server.Hostname, Labels: labels}, Spec: corev1.NodeSpec{ProviderID: backup.Status.ProviderID}}
		Expect(r.Kube.Create(ctx, node)).To(Succeed())
		return node
	}
	BeforeEach(func(ctx SpecContext) { lose(ctx, spec{}) })
	AfterEach(func() {
		Expect(r.Simulator.LaunchedByLabel(v1alpha1.ServerLabelNodeClaim)[backup.Name]).To(Equal(1), "servers bought")
	})

	DescribeTable("adopts its server as it was", func(ctx SpecContext, prefix string, annotated, beforeStart bool) {
		lose(ctx, spec{HostnamePrefix: prefix})
		// The NodeClaim looks like that of an initialised node, to which the initialisation timeout must not apply
		// again.
		delete(backup.Annotations, v1alpha1.AnnotationAwaitsInitialization)
		recorded := backup.Annotations
		if !annotated {
			backup.Labels, backup.Annotations = nil, nil
		}
		poll(ctx)
		claim := restore(ctx)
		if beforeStart {
			restart()
		}
		Expect(r.Launch(claim).UUID).To(Equal(server.UUID))
		Expect(claim.Status).To(Equal(backup.Status))
		Expect(lo.OmitByKeys(claim.Annotations, []string{v1alpha1.AnnotationHostname})).To(Equal(recorded))
		Expect(instance.Hostname(prefix, claim)).To(Equal(server.Hostname))
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())

		uid := map[string]string{v1alpha1.ServerLabelNodeClaimUID: string(claim.UID)}
		Expect(relabel(ctx, r, claim)).To(Equal(lo.Assign(server.Labels, uid)))
		disk, _ := r.Simulator.Disk(server.Disks[0].UUID)
		Expect(disk.Labels).To(Equal(lo.Assign(server.Disks[0].Labels, uid)))
	},
		Entry("while the controller runs", "", true, false),
		Entry("before the controller starts", "", true, true),
		Entry("with a digested hostname", "a.b", true, false),
		Entry("with no annotations", "a.b", false, false),
		Entry("with no annotations, before the controller starts", "a.b", false, true),
	)

	It("stays drifted if an earlier release, which kept no record of the fields, launched it", func(ctx SpecContext) {
		r.Edit(class, func(s *spec) { s.TimeZone = "Europe/Helsinki" })
		claim := restore(ctx)
		delete(claim.Annotations, v1alpha1.AnnotationLaunchedWith)
		r.Launch(claim)
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
	})

	It("is drifted only if it would have been without the restore", func(ctx SpecContext) {
		r.Edit(class, func(s *spec) { s.Firewall = new(true) })
		claim := restore(ctx)
		r.Launch(claim)
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationFirewall, "off"))

		Expect(r.Kube.Delete(ctx, claim)).To(Succeed())
		r.Edit(class, func(s *spec) { s.TimeZone = "Europe/Helsinki" })
		claim = restore(ctx)
		r.Launch(claim)
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
	})

	It("waits while UpCloud cannot be asked", func(ctx SpecContext) {
		claim := restore(ctx)
		mend := r.Simulator.Inject(simulator.Fault{Method: "GET", Status: 504})
		Expect(r.Cloud.Create(ctx, claim)).Error().To(beRetried)
		mend()
		Expect(r.Launch(claim).UUID).To(Equal(server.UUID))
	})

	DescribeTable("needs no list", func(ctx SpecContext, annotated bool) {
		if !annotated {
			backup.Annotations = nil
			addNode(ctx, nil)
		}
		r.Simulator.Inject(simulator.Fault{Method: "GET", Path: "/server", Status: 504})
		Expect(r.Launch(restore(ctx)).UUID).To(Equal(server.UUID))
	}, Entry("if it names its root disk", true), Entry("if it has a Node", false))

	It("does not take a few wrong answers for proof that the server is gone", func(ctx SpecContext) {
		r.Simulator.Inject(simulator.Fault{Method: "GET", Path: "/server/*", Status: 404, Code: "SERVER_NOT_FOUND", Times: 4})
		Expect(r.Launch(restore(ctx)).UUID).To(Equal(server.UUID))
	})

	It("waits for a class that is restored after it", func(ctx SpecContext) {
		Expect(r.Kube.Delete(ctx, class)).To(Succeed())
		claim := restore(ctx)
		Expect(r.Cloud.Create(ctx, claim)).Error().To(beRetried)
		class = &v1alpha1.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: class.Name, UID: uuid.NewUUID(), Generation: 1}, Spec: class.Spec}
		Expect(r.Kube.Create(ctx, class)).To(Succeed())
		Expect(r.Cloud.Create(ctx, claim)).Error().To(beRetried)
		r.Resolve(class)
		r.Launch(claim)
		Expect(claim.Status).To(Equal(backup.Status))
	})

	It("adopts although its class is broken", func(ctx SpecContext) {
		r.Edit(class, func(s *spec) { s.UserData = "{{" })
		Expect(r.Launch(restore(ctx)).UUID).To(Equal(server.UUID))
	})

	DescribeTable("is given up, and the server left alone", func(ctx SpecContext, key string) {
		labels := lo.Assign(server.Labels, map[string]string{key: "other"})
		Expect(r.Simulator.SetServerLabels(server.UUID, labels)).To(Succeed())
		addNode(ctx, nil)
		Expect(r.Cloud.Create(ctx, restore(ctx))).Error().To(And(beReleased, MatchError(ContainSubstring("settings.clusterIdentity"))))
		Expect(r.Simulator.Servers()).To(ConsistOf(HaveField("Labels", labels)))
	}, Entry("if that has another identity", v1alpha1.ServerLabelClusterID), Entry("if that has another claim's name", v1alpha1.ServerLabelNodeClaim))

	It("is given up if another claim has the server", func(ctx SpecContext) {
		holder := r.Claim(class)
		holder.Status.ProviderID = backup.Status.ProviderID
		Expect(r.Kube.Update(ctx, holder)).To(Succeed())
		Expect(r.Cloud.Create(ctx, restore(ctx))).Error().To(beReleased)
	})

	It("is given up if the server is gone", func(ctx SpecContext) {
		poll(ctx)
		Expect(r.Simulator.DeleteServer(server.UUID)).To(Succeed())
		Expect(r.Cloud.Create(ctx, restore(ctx))).Error().To(beReleased)
	})

	It("is owned by its NodePool again, and its Node does not get the startup taints again", func(ctx SpecContext) {
		pool, node := r.Pool(class), addNode(ctx, map[string]string{karpv1.NodeRegisteredLabelKey: "true"})
		backup.Labels[karpv1.NodePoolLabelKey] = pool.Name
		backup.Spec.StartupTaints = []corev1.Taint{{Key: "example.com/starting", Effect: corev1.TaintEffectNoExecute}}
		claim := restore(ctx)
		Expect(r.Cloud.Create(ctx, claim)).NotTo(BeNil())
		for _, object := range []client.Object{claim, node} {
			Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		}
		Expect(claim.OwnerReferences).To(ConsistOf(HaveField("UID", pool.UID)))
		Expect(node.Labels).To(HaveKeyWithValue(karpv1.NodeDoNotSyncTaintsLabelKey, "true"))
	})

	DescribeTable("lifts a cordon", func(ctx SpecContext, annotations map[string]string, cordoned bool) {
		node := addNode(ctx, nil)
		node.Annotations, node.Spec.Unschedulable = annotations, true
		Expect(r.Kube.Update(ctx, node)).To(Succeed())
		r.Launch(restore(ctx))
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(node), node)).To(Succeed())
		Expect(node.Spec.Unschedulable).To(Equal(cordoned))
	}, Entry("that its Node got as an orphan", map[string]string{v1alpha1.AnnotationCordoned: "true"}, false), Entry("of nobody else's", nil, true))

	It("gives a Node that is being deleted a minute to go first", func(ctx SpecContext) {
		node := addNode(ctx, nil)
		node.Finalizers = []string{karpv1.TerminationFinalizer}
		Expect([]error{r.Kube.Update(ctx, node), r.Kube.Delete(ctx, node)}).To(HaveEach(Succeed()))
		began := r.Clock.Now()
		Expect(r.Cloud.Create(ctx, restore(ctx))).To(HaveField("Status.ProviderID", backup.Status.ProviderID))
		Expect(r.Clock.Since(began)).To(Equal(time.Minute))
	})

	It("has its root disk relabelled after a failure too", func(ctx SpecContext) {
		claim := restore(ctx)
		r.Launch(claim)
		r.Simulator.Inject(simulator.Fault{Method: "PUT", Path: "/storage/*", Status: 503, Times: 1})
		relabel(ctx, r, claim)
		relabel(ctx, r, claim)
		disk, _ := r.Simulator.Disk(server.Disks[0].UUID)
		Expect(disk.Labels).To(HaveKeyWithValue(v1alpha1.ServerLabelNodeClaimUID, string(claim.UID)))
	})

	It("costs an ordinary launch no call", func(ctx SpecContext) {
		poll(ctx)
		r.Clock.Step(time.Minute)
		r.Simulator.ResetCalls()
		Expect(r.Launch(r.Claim(class)).UUID).NotTo(Equal(server.UUID))
		Expect(r.Simulator.Calls()).To(HaveLen(1))
	})
})
