package record_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/record"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

type spec = v1alpha1.UpCloudNodeClassSpec

var _ = Describe("The record of a launch", func() {
	var r *rig.Rig
	var class *v1alpha1.UpCloudNodeClass
	var claim *karpv1.NodeClaim
	var disk simulator.Disk
	launch := func(plan string) {
		claim = r.Claim(class, rig.In(corev1.LabelInstanceTypeStable, plan))
		disk = r.Launch(claim).Disks[0]
	}
	BeforeEach(func() {
		r = rig.New(simulator.Config{})
		class = r.Class(spec{UserData: "#!/bin/sh\necho {{.NodeLabelsCSV}}\n"})
		launch("PREMIUM-2xCPU-4GB")
	})
	run := func(ctx context.Context) reconcile.Result {
		GinkgoHelper()
		result, err := record.NewController(r.Kube, r.Client, r.InstanceTypes, r.Joins).Reconcile(ctx, claim)
		Expect(err).NotTo(HaveOccurred())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		return result
	}
	fromEarlierRelease := func(ctx context.Context) {
		GinkgoHelper()
		delete(claim.Annotations, v1alpha1.AnnotationLaunchedWith)
		Expect(r.Kube.Update(ctx, claim)).To(Succeed())
	}
	harmless := func(s *spec) {
		s.UserData, s.Storage.Size, s.Storage.Tier = "#!/bin/sh\r\necho {{ .NodeLabelsCSV }}", disk.SizeGB, disk.Tier
	}

	It("is made for a node of an earlier release, with no call, as the launch would have made it", func(ctx SpecContext) {
		atLaunch := claim.DeepCopy().Annotations
		fromEarlierRelease(ctx)
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
		r.Restart()
		Expect(run(ctx).RequeueAfter).To(BeNumerically(">", 0), "the catalogue has not loaded")
		r.Refresh()
		r.Simulator.ResetCalls()
		Expect(run(ctx)).To(BeZero())
		Expect(claim.Annotations).To(Equal(atLaunch))
		Expect(r.Simulator.Calls()).To(BeEmpty())
	})

	It("is not made for such a node while it is drifted", func(ctx SpecContext) {
		fromEarlierRelease(ctx)
		r.Edit(class, func(s *spec) { s.TimeZone = "Europe/Helsinki" })
		run(ctx)
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
		r.Edit(class, func(s *spec) { s.TimeZone = "" })
		run(ctx)
		r.Edit(class, harmless)
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
	})

	It("follows the class's hash, which a rollback goes by, only through harmless edits", func(ctx SpecContext) {
		r.Edit(class, harmless)
		Expect(r.DriftReason(ctx, claim)).To(BeEmpty())
		run(ctx)
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHash, class.Hash()))
		r.Edit(class, func(s *spec) { s.Storage.Size++ })
		run(ctx)
		Expect(claim.Annotations).NotTo(HaveKeyWithValue(v1alpha1.AnnotationHash, class.Hash()))
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
	})

	It("goes by the tier that a disk has, though UpCloud has refused it since", func(ctx SpecContext) {
		refuse := func(on bool) {
			r.Simulator.Configure(func(c *simulator.Config) { c.Facts.CloudNativeRefusesMaxIOPS = on })
		}
		refuse(false)
		launch("CLOUDNATIVE-2xCPU-4GB")
		before := claim
		refuse(true)
		launch("CLOUDNATIVE-2xCPU-4GB")
		after := claim
		claim = before
		fromEarlierRelease(ctx)
		run(ctx)
		r.Edit(class, func(s *spec) { s.Storage.Tier = "standard" })
		Expect(r.DriftReason(ctx, before)).To(BeEquivalentTo(v1alpha1.DriftNodeClass))
		Expect(r.DriftReason(ctx, after)).To(BeEmpty())
	})

	DescribeTable("asks the disk of such a node whether its cluster encrypted it", func(ctx SpecContext, encrypted bool, want string) {
		clusterEncrypts := func(on bool) {
			class.Status.UKS = &v1alpha1.UKSStatus{EncryptedStorage: on}
			Expect(r.Kube.Status().Update(ctx, class)).To(Succeed())
		}
		clusterEncrypts(encrypted)
		launch("PREMIUM-2xCPU-4GB")
		fromEarlierRelease(ctx)
		clusterEncrypts(true)
		run(ctx)
		r.Edit(class, func(s *spec) { s.Storage.Encrypted = true })
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(want))
	},
		Entry(nil, true, ""), Entry(nil, false, v1alpha1.DriftNodeClass),
	)
})
