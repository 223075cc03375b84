package cluster

import "fmt"

// VerticalPodAutoscalerCRD stands in for the real one. It checks nothing, and takes a status with the rest of an object.
const VerticalPodAutoscalerCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: verticalpodautoscalers.autoscaling.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: autoscaling.k8s.io, scope: Namespaced, names: {kind: VerticalPodAutoscaler, plural: verticalpodautoscalers},
    versions: [{name: v1, served: true, storage: true,
schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`

// VerticalPodAutoscaler recommends requests, given in YAML's flow style, for the container app of a Deployment.
func VerticalPodAutoscaler(namespace, deployment, target string) string {
	return fmt.Sprintf("{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: %[1]s, namespace: %[2]s}, "+
		"spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}, "+
		"status: {recommendation: {containerRecommendations: [{containerName: app, target: {%[3]s}}]}}}", deployment, namespace, target)
}
