// Package workload names the object that a pod belongs to, as its user knows it.
package workload

import (
	"cmp"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Ref names a workload.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// String gives "Deployment shop/web".
func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name), cmp.Compare(r.Kind, other.Kind))
}

// Of returns a pod's workload, which is the pod itself if it has no controller.
func Of(pod *corev1.Pod) Ref {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil {
		return Ref{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	return Ref{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}.Above(pod.Labels)
}

// Above goes from a ReplicaSet to its Deployment or Argo Rollout, by the hash in its name and in its pods' labels. Any other
// Ref is returned as it is.
func (r Ref) Above(podLabels map[string]string) Ref {
	for _, parent := range [][2]string{{"Deployment", appsv1.DefaultDeploymentUniqueLabelKey}, {"Rollout", "rollouts-pod-template-hash"}} {
		if name, hashed := strings.CutSuffix(r.Name, "-"+podLabels[parent[1]]); hashed && r.Kind == "ReplicaSet" {
			return Ref{Kind: parent[0], Namespace: r.Namespace, Name: name}
		}
	}
	return r
}
