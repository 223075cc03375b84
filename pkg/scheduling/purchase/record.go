// Package purchase records on each NodeClaim why it was bought, since events last only an hour.
package purchase

import (
	"encoding/json"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Annotation holds a NodeClaim's Record, in JSON. Drift does not compare it.
const Annotation = v1alpha1.Group + "/bought-for"

// ForPods is the reason of a node that was bought for pods that had no place. Any other is one of core's reasons for
// disruption.
const ForPods = "Pods"

// mostNames keeps the annotation small.
const mostNames = 3

// Record is what was known when a NodeClaim was created.
type Record struct {
	Reason string `json:"reason"`
	// Drift is the reason on the Drifted condition of the node that was replaced.
	Drift string `json:"drift,omitempty"`
	// Pods were planned for this node. kube-scheduler may have put them elsewhere.
	Pods Names `json:"pods,omitzero"`
	// Headroom counts the placeholders of CapacityBuffers that were planned for it.
	Headroom int `json:"headroom,omitempty"`
	// Replaces are the nodes that the pods had to leave.
	Replaces Names `json:"replaces,omitzero"`
	// ReplacedPrice is what those cost an hour, if they were disrupted.
	ReplacedPrice float64 `json:"replacedPrice,omitempty"`
	// Fleet is the whole purchase, and Plain what core would have bought without the planner.
	Fleet Fleet `json:"fleet,omitzero"`
	Plain Fleet `json:"plain,omitzero"`
}

// Names is the size of a set, and the first few of its names.
type Names struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

// NamesOf sorts the names, and counts each once.
func NamesOf(all []string) Names {
	if len(all) == 0 {
		return Names{}
	}
	all = slices.Compact(slices.Sorted(slices.Values(all)))
	return Names{Count: len(all), First: all[:min(len(all), mostNames)]}
}

// Fleet is a set of new nodes, with its hourly price as the scheduler saw it.
type Fleet struct {
	Nodes int     `json:"nodes"`
	Pods  int     `json:"pods"`
	Price float64 `json:"price"`
}

// Of returns a NodeClaim's record, or false if it has none that can be read.
func Of(claim *karpv1.NodeClaim) (Record, bool) {
	var record Record
	if err := json.Unmarshal([]byte(claim.Annotations[Annotation]), &record); err != nil {
		return Record{}, false
	}
	return record, record.Reason != ""
}
