package hash_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/hash"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/rig"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = DescribeTable("Migrating a claim from the published hash", func(ctx SpecContext, claimHash, driftedFor, before, after string) {
	r := rig.New(simulator.Config{})
	published := func(hash string) map[string]string {
		return map[string]string{v1alpha1.AnnotationHash: hash, v1alpha1.AnnotationHashVersion: "v1"}
	}
	class := r.Class(v1alpha1.UpCloudNodeClassSpec{})
	claim := r.Claim(class)
	r.Launch(claim)
	class.Annotations, claim.Annotations = published("111"), published(claimHash)
	if driftedFor != "" {
		claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, driftedFor, driftedFor)
	}
	Expect(r.Kube.Update(ctx, class)).To(Succeed())
	Expect(r.Kube.Update(ctx, claim)).To(Succeed())
	Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(before))

	for range 2 {
		Expect(hash.NewController(r.Kube).Reconcile(ctx, class)).To(BeZero())
		Expect(r.Kube.Get(ctx, client.ObjectKeyFromObject(claim), claim)).To(Succeed())
		Expect(claim.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHashVersion, v1alpha1.HashVersion))
		Expect(class.Annotations).To(HaveKeyWithValue(v1alpha1.AnnotationHash, class.Hash()))
		Expect(r.DriftReason(ctx, claim)).To(BeEquivalentTo(after))
	}
},
	Entry("keeps one that was up to date", "111", "", "", ""),
	Entry("leaves a drifted one drifted", "111", "NodeClassDrift", "NodeClassDrift", "NodeClassDrift"),
	Entry("drifts one that the earlier release had not got to", "222", "", "", "NodeClassDrift"),
	Entry("adds no reason to one that drifted from its NodePool", "111", "NodePoolDrifted", "", ""),
)
