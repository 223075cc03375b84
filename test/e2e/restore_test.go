//go:build e2e

package e2e

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

var _ = Describe("NodeClaims restored from a backup", Ordered, func() {
	var r *rig
	var nodes []rigNode
	var pods []string

	// lose leaves a node as a restore finds it: with no NodeClaim, and no reference to one.
	lose := func(node rigNode) {
		r.patch(r.node(node.name()), `{"metadata":{"ownerReferences":null}}`)
		r.remove(&node.claim)
		r.patch(node.claim.DeepCopy(), `{"metadata":{"finalizers":null}}`)
		Eventually(r.claimOf).WithArguments(node).Should(BeNil())
	}
	restore := func(node rigNode) {
		Expect(r.Client.Create(r.ctx, &karpv1.NodeClaim{Spec: node.claim.Spec, ObjectMeta: metav1.ObjectMeta{
			Name: node.claim.Name, Labels: node.claim.Labels, Annotations: node.claim.Annotations,
		}})).To(Succeed())
	}
	runningPods := func() []string { return rigNames(append(r.running("plain"), r.running("gpu.inference")...)) }
	expectAdopted := func() {
		GinkgoHelper()
		for _, node := range nodes {
			Eventually(func(g Gomega) {
				claim := r.claimOf(node)
				g.Expect(claim.StatusConditions().IsTrue(karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized)).To(BeTrue())
				g.Expect(claim.Status).To(And(HaveField("ProviderID", node.claim.Status.ProviderID), HaveField("NodeName", node.name())))
				g.Expect(lo.OmitByKeys(claim.Annotations, []string{v1alpha1.AnnotationHostname})).To(Equal(node.claim.Annotations))
				g.Expect(claim.OwnerReferences).To(Equal(node.claim.OwnerReferences))
				server := r.serverOf(claim)
				g.Expect([]map[string]string{server.Labels, server.Disks[0].Labels}).To(HaveEach(HaveKeyWithValue(v1alpha1.ServerLabelNodeClaimUID, string(claim.UID))))
			}).Should(Succeed())
			Expect(r.node(node.name()).Spec.Taints).To(BeEmpty())
		}
		Consistently(func() bool {
			return lo.EveryBy(nodes, func(n rigNode) bool {
				return r.live(n) && !r.claimOf(n).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
			})
		}, 3*time.Second).Should(BeTrue(), "no NodeClaim is deleted or drifted")
		Expect(r.creations()).To(HaveLen(len(nodes)))
		Expect(runningPods()).To(ConsistOf(pods))
	}

	BeforeAll(func() {
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: []string{"settings.garbageCollectionDryRun=true"}})
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "gpu.inference"}, workload{})
		r.scenario(pool{name: "plain", template: "startupTaints: [{key: example.com/starting, effect: NoExecute}]"}, workload{})
		Eventually(r.claims).WithArguments("plain").Should(ConsistOf(HaveField("Status.NodeName", Not(BeEmpty()))))
		r.patch(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.claims("plain")[0].Status.NodeName}}, `{"spec":{"taints":null}}`)
		// The backup is of settled claims: this annotation goes a moment after a node has initialised.
		Eventually(r.claims).WithArguments("").Should(HaveEach(And(
			HaveField("Status.NodeName", Not(BeEmpty())), HaveField("Annotations", Not(HaveKey(v1alpha1.AnnotationAwaitsInitialization))))))
		nodes = []rigNode{r.awaitNode("plain"), r.awaitNode("gpu.inference")}
		pods = runningPods()
	})

	It("adopt their servers when the controller starts", func() {
		r.Controller.Kill()
		for _, node := range nodes {
			lose(node)
			restore(node)
		}
		r.restart()
		expectAdopted()
	})

	It("adopt their servers while it runs, also when their class comes back last", func() {
		r.Controller.Kill()
		for _, node := range nodes {
			lose(node)
		}
		r.patch(r.class("default"), `{"metadata":{"finalizers":null}}`)
		r.delete(nodeClass("default"))
		r.restart()
		for _, node := range nodes {
			restore(node)
			Eventually(r.claimOf).WithArguments(node).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("restore that too")))))
		}
		r.apply(nodeClass("default"))
		expectAdopted()
	})
})
