package purchase

import (
	"encoding/json"
	"math"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// RecordProvisioned notes on each NodeClaim of a provisioning round which pods it is for.
func RecordProvisioned(plan *packing.Plan) {
	record := Record{Reason: ForPods, Fleet: fleetOf(plan.Chosen), Plain: fleetOf(plan.Core)}
	for _, claim := range plan.Chosen.NewNodeClaims {
		var left []string
		for _, pod := range claim.Pods {
			if pod.Spec.NodeName != "" {
				left = append(left, pod.Spec.NodeName)
			}
		}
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

// annotate adds the NodeClaim's pods to the record, and the record to the NodeClaim. A record that cannot be encoded is
// left out, so that the purchase still goes ahead.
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
	if text, err := json.Marshal(record); err == nil {
		// The map is copied, since core's NodeClaims of one NodePool share it.
		claim.Annotations = lo.Assign(claim.Annotations, map[string]string{Annotation: string(text)})
	}
}

func fleetOf(fleet packing.Fleet) Fleet {
	pods := lo.SumBy(fleet.NewNodeClaims, func(claim *scheduler.NodeClaim) int { return len(claim.Pods) })
	return Fleet{Nodes: len(fleet.NewNodeClaims), Pods: pods, Price: rounded(fleet.Price)}
}

func rounded(price float64) float64 { return math.Round(price*1e6) / 1e6 }
