//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// vpaCRD has no status subresource, so that a manifest can carry a recommendation.
const vpaCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: verticalpodautoscalers.autoscaling.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: autoscaling.k8s.io
  scope: Namespaced
  names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`

const vpaOfSized = `
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata: {name: sized, namespace: default}
spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: sized}}
status: {recommendation: {containerRecommendations: [{containerName: app, target: {cpu: "3"}}]}}`

var _ = Describe("Feature gates, with the chart's rights", Ordered, ContinueOnFailure, long, func() {
	const edit = "timeZone: Europe/Helsinki"
	var r *rig

	BeforeAll(func() {
		gates := []string{
			"staticCapacity", "terminateFirstDrift", "podDeletionCostManagement", "predictionEnabled", "nodePoolDriftBackoff",
			"inPlaceDrift", "podOverheadDoubleCounting",
		}
		r = startRig(cluster.BedOptions{Env: rigAlone(), Set: lo.Map(gates, func(gate string, _ int) string {
			return fmt.Sprintf("settings.featureGates.%s=true", gate)
		})})
	})
	AfterEach(func() { Expect(linesWith(r.output(), "forbidden")).To(BeEmpty()) })

	It("buy a node while VerticalPodAutoscalers are not installed, and size its replacement by one once they are", func() {
		r.apply(nodeClass("sized"))
		r.scenario(pool{name: "sized", class: "sized"}, workload{})
		old := r.awaitNode("sized")
		r.apply(vpaCRD)
		Eventually(func() error { return InterceptGomegaFailure(func() { r.apply(vpaOfSized) }) }).Should(Succeed())
		// Core looks for the CRD only once a minute.
		r.restart()
		r.awaitEvent("PredictionStored", "^sized")
		r.apply(nodeClass("sized", edit))
		replacement := r.awaitReplaced(old)
		Expect(replacement.claim.Spec.Resources.Requests.Cpu().Value()).To(BeNumerically(">=", 3))
	})

	It("delete a full static pool's drifted node before its replacement is bought", func() {
		full := pool{name: "full", spec: "replicas: 1, limits: {nodes: 1}", disruption: `budgets: [{nodes: "1"}]`}
		r.apply(nodeClass("full"), full.manifest())
		Eventually(r.bought).WithArguments("full").Should(HaveLen(1))
		r.apply(nodeClass("full", edit))
		r.awaitEvent("DisruptionTerminating", "^full-.*node limit")
		Eventually(r.bought).WithArguments("full").Should(HaveLen(2))
	})

	It("rank pods for deletion", func() {
		r.apply(nodeClass("ranked"))
		r.scenario(pool{name: "ranked", class: "ranked", disruption: "consolidateAfter: 1h"}, workload{replicas: 2})
		r.awaitRunning("ranked", 2)
		r.restart()
		Eventually(r.running).WithArguments("ranked").Should(ContainElement(HaveField("Annotations", HaveKey(corev1.PodDeletionCost))))
	})
})
