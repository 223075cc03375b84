// Package evacuation decides, step by step, how to empty the Nodes that users have marked, which need not be ours. Each Node holds its own
// progress, so a new leader carries on where the last one stopped.
package evacuation

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Stage is how far the evacuation of a Node has got.
type Stage string

const (
	// Waiting is for the new nodes, or for its turn.
	Waiting  Stage = "Waiting"
	Draining Stage = "Draining"
	// Settling is a node that has lost its pods, whose successors may not be ready yet.
	Settling Stage = "Settling"
	Empty    Stage = "Empty"
	// Blocked has a pod that may not be evicted for now.
	Blocked Stage = "Blocked"
	// Stopped has a pod with nowhere to go. Such a node is not cordoned, as that pod could not come back to it.
	Stopped Stage = "Stopped"
)

// State is the content of v1alpha1.AnnotationEvacuation.
type State struct {
	Stage   Stage  `json:"stage"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// Cordoned is true if the cordon is the controller's.
	Cordoned bool `json:"cordoned,omitempty"`
	// Since is when the drain began, and Owners are the controllers of the pods that were ready then. Both are cleared once
	// the successors of those pods are ready, and no other node is drained until that time.
	Since  metav1.Time `json:"since,omitzero"`
	Owners []types.UID `json:"owners,omitempty"`
}

// StateOf returns the zero State for a Node that has none that can be read.
func StateOf(node *corev1.Node) (state State) {
	if text := node.Annotations[v1alpha1.AnnotationEvacuation]; text == "" || json.Unmarshal([]byte(text), &state) != nil {
		return State{}
	}
	return state
}

// NeedsRounds reports whether provisioning has any work to do for a Node.
func NeedsRounds(node *corev1.Node) bool {
	stage := StateOf(node).Stage
	if !v1alpha1.IsEvacuated(node) {
		return stage != ""
	}
	return stage != Empty || !node.Spec.Unschedulable
}

// applyTo returns a copy of a Node that has the state, and the cordon that goes with it.
func (s State) applyTo(stored *corev1.Node) *corev1.Node {
	node := stored.DeepCopy()
	ours := StateOf(stored).Cordoned
	if s.Stage != "" && s.Stage != Stopped {
		s.Cordoned = ours || !node.Spec.Unschedulable
		node.Spec.Unschedulable = true
	} else if s.Cordoned = false; ours {
		node.Spec.Unschedulable = false
	}
	delete(node.Annotations, v1alpha1.AnnotationEvacuation)
	if s.Stage != "" {
		// Text and times always encode.
		text, _ := json.Marshal(s)
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationEvacuation, string(text))
	}
	return node
}
