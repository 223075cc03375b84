// Package purchase records on each NodeClaim why it was bought, since events last only an hour.
package purchase

import (
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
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
	// Pods were planned for this node. After a drain, kube-scheduler may have put them elsewhere.
	Pods Names `json:"pods,omitzero"`
	// Since is when the first of them began to wait, or when its NodePool woke. It is zero if none was pending.
	Since time.Time `json:"since,omitzero"`
	// Headroom counts the placeholders of CapacityBuffers that were planned for it.
	Headroom int `json:"headroom,omitempty"`
	// Replaces are the nodes that the pods had to leave.
	Replaces Names `json:"replaces,omitzero"`
	// ReplacedPrice is what those cost an hour, if they were disrupted.
	ReplacedPrice float64 `json:"replacedPrice,omitempty"`
	// Fleet is all that the NodePool bought at once, and Plain what core would have bought without the planner.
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

// RecordProvisioned notes on each NodeClaim of a provisioning round which pods it is for.
func RecordProvisioned(plan *packing.Plan) {
	byPool := map[string]Record{}
	for _, claim := range plan.Chosen.NewNodeClaims {
		record, known := byPool[claim.NodePoolName]
		if !known {
			chosen, core := plan.InPool(claim.NodePoolName)
			record = Record{Reason: ForPods, Fleet: fleetOf(chosen), Plain: fleetOf(core)}
			byPool[claim.NodePoolName] = record
		}
		var left []string
		var created []time.Time
		for _, pod := range claim.Pods {
			if pod.Spec.NodeName != "" {
				left = append(left, pod.Spec.NodeName)
			} else if !provisioning.IsVirtualPod(pod) {
				created = append(created, lo.Latest(pod.CreationTimestamp.Time, plan.WokeAt[claim.NodePoolName]))
			}
		}
		record.Since = lo.Earliest(created...).UTC().Truncate(time.Second)
		record.Replaces = NamesOf(left)
		annotate(claim, record)
	}
}

// RecordReplacements notes on each of a command's replacements which nodes it replaces, and why. The plan is empty for
// a static NodePool.
func RecordReplacements(reason karpv1.DisruptionReason, command disruption.Command, plan *packing.Plan) {
	record := Record{
		Reason: string(reason), Replaces: NamesOf(command.SourceNodeNames()), ReplacedPrice: rounded(command.SourceCost()),
		Fleet: fleetOf(plan.Chosen), Plain: fleetOf(plan.Core),
	}
	if reason == karpv1.DisruptionReasonDrifted {
		record.Drift = lo.FromPtr(command.Candidates[0].NodeClaim.StatusConditions().Get(karpv1.ConditionTypeDrifted)).Reason
	}
	for _, replacement := range command.Replacements {
		annotate(replacement.NodeClaim, record)
	}
}

// annotate reserves a NodeClaim for its pods, adds those to the record, and adds the record to the NodeClaim. A record that
// cannot be encoded is left out, so that the purchase still goes ahead.
func annotate(claim *scheduler.NodeClaim, record Record) {
	var names []string
	for _, pod := range claim.Pods {
		if provisioning.IsVirtualPod(pod) {
			record.Headroom++
		} else {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	}
	record.Pods = NamesOf(names)
	// The map is copied, since core's NodeClaims of one NodePool share it.
	claim.Annotations = lo.Assign(claim.Annotations, reservation.Count(claim.Pods).Annotations())
	if text, err := json.Marshal(record); err == nil {
		claim.Annotations[Annotation] = string(text)
	}
}

func fleetOf(fleet packing.Fleet) Fleet {
	pods := lo.SumBy(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim) int { return len(claim.Pods) })
	return Fleet{Nodes: len(fleet.NewNodeClaims), Pods: pods, Price: rounded(fleet.Price)}
}

func rounded(price float64) float64 { return math.Round(price*1e6) / 1e6 }
