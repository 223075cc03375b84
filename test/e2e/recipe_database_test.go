//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var _ = Describe("Recipe: database", long, func() {
	It("keeps a drifted node until its pod is released, and then moves the volume", func() {
		r := startUKSRecipe("database", "fi-hel1")
		// Like the CSI driver's own DaemonSet, this one has no tolerations.
		r.apply(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: csi-upcloud-node, namespace: kube-system}, spec: {` +
			`selector: {matchLabels: {app: csi}}, template: {metadata: {labels: {app: csi}}, spec: {containers: [{name: driver, image: pause}]}}}}`)
		r.applyFiles("pool.yaml", "storage.yaml")
		// Nothing provisions volumes here. The StatefulSet uses a claim that already has the name it would give.
		disk, err := r.Volumes.CreateBound(r.ctx, "database", "data-postgres-0", "fi-hel1", 50)
		Expect(err).NotTo(HaveOccurred())
		r.applyFiles("workload.yaml")
		old := r.awaitNode("database")
		Expect(r.serverOf(&old.claim).Disks).To(ContainElement(HaveField("UUID", disk)))
		Expect(old.claim.Spec.ExpireAfter.Duration).To(BeNil())
		r.patch(r.nodePool("database"), `{"spec":{"template":{"metadata":{"labels":{"revision":"2"}}}}}`)

		By("patching the CSI driver")
		Expect(r.checkReport()).To(MatchRegexp(`warning +CSI driver .*NodePool database`))
		Expect(rigNames(r.running("csi"))).To(BeEmpty())
		Expect(r.Kubectl(r.ctx, "-n", "kube-system", "patch", "daemonset", "csi-upcloud-node",
			"-p", `{"spec":{"template":{"spec":{"tolerations":[{"operator":"Exists"}]}}}}`)).Error().NotTo(HaveOccurred())
		r.awaitRunning("csi", 1)

		By("holding the drifted node")
		Eventually(func() bool { return r.claimOf(old).StatusConditions().IsTrue(karpv1.ConditionTypeDrifted) }).Should(BeTrue())
		r.awaitEvent("DisruptionBlocked", old.claim.Name+".*do-not-disrupt")
		Expect(old.claim.Spec.TerminationGracePeriod).To(BeNil(), "with a grace period, drift overrides the annotation")
		Expect(r.bought("database")).To(HaveLen(1))
		Expect(r.live(old)).To(BeTrue())

		By("releasing the pod")
		Expect(r.Kubectl(r.ctx, "-n", "database", "annotate", "pod", "postgres-0", "karpenter.sh/do-not-disrupt-")).Error().NotTo(HaveOccurred())
		next := r.awaitReplaced(old)
		Expect(next.server.Disks).To(ContainElement(HaveField("UUID", disk)))
		Expect(r.running("database")[0].Annotations).To(HaveKeyWithValue(karpv1.DoNotDisruptAnnotationKey, "true"))
	})
})
