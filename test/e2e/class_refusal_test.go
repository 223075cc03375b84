//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var _ = It("A class buys nothing behind an IP filter, and keeps its node when its deletion is undone", func() {
	const name = "private-cluster"
	r := startUKSRecipe(name, "fi-hel1")
	r.managed.IPFilter, r.managed.GatewayAddress = []string{}, "192.0.2.1"
	r.sim.AddUKSCluster(r.managed)
	r.applyFiles("pool.yaml", "workload.yaml")
	r.awaitCondition(name, v1alpha1.ConditionValidationSucceeded, "ControlPlaneIPFilter")
	Expect(r.checkReport()).To(MatchRegexp(`FAILED +NodeClass private-cluster +ControlPlaneIPFilter`))
	Expect(r.creations()).To(BeEmpty())

	By("admitting the gateway")
	r.managed.IPFilter = []string{r.managed.GatewayAddress}
	r.sim.AddUKSCluster(r.managed)
	// An edit has the class checked again at once.
	r.patch(r.class(name), `{"spec":{"labels":{"edited":"yes"}}}`)
	node := r.awaitNode(name)

	By("deleting the class, and following the fix")
	r.remove(r.class(name))
	r.awaitCondition(name, v1alpha1.ConditionValidationSucceeded, "Terminating")
	r.patch(r.class(name), `{"metadata":{"finalizers":null}}`)
	r.applyFiles("pool.yaml")
	r.awaitCondition(name, v1alpha1.ConditionControlPlaneReachable, "^True")
	r.awaitCondition(name, "Ready", "^True")
	Consistently(func() bool {
		return r.live(node) && !r.claimOf(node).StatusConditions().Get(karpv1.ConditionTypeDrifted).IsTrue()
	}).Should(BeTrue())
	Expect(r.creations()).To(HaveLen(1))
})
