package why

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Gone is the code for a node that no longer exists.
const Gone Code = "Gone"

// gone explains a node by the controller's record of it, or else by that of a node that was bought in its place. It returns nil if
// there is neither.
func (e *explainer) gone(name string) *NodeAnswer {
	entry, _, recorded := lo.FindLastIndexOf(e.Departures, func(entry departure.Entry) bool {
		return entry.Node == name || entry.NodeClaim == name
	})
	var successors []string
	var cause string
	for _, claim := range e.claims {
		if record, _ := purchase.Of(claim); slices.Contains(record.Replaces.First, cmp.Or(entry.Node, name)) {
			successors = append(successors, cmp.Or(claim.Status.NodeName, claim.Name))
			cause = "it was replaced at " + e.when(claim.CreationTimestamp.Time)
			if record.Reason != purchase.ForPods {
				cause += ", as a node " + replacedBecause(&record, e.World.InstanceTypes.Currency())
			}
		}
	}
	a := &NodeAnswer{Node: name}
	if recorded {
		a = &NodeAnswer{Node: entry.Node, NodeClaim: entry.NodeClaim, NodePool: entry.NodePool, Plan: entry.Plan, Zone: entry.Zone}
		a.GoneAt = entry.Deleted
		cause = fmt.Sprintf("it went at %s, after %s, because %s",
			e.when(entry.Deleted), duration.HumanDuration(entry.Deleted.Sub(entry.Created)), entry.Cause)
	}
	if cause == "" {
		return nil
	}
	a.Stays = []Reason{because(Gone, "%s%s", cause, prefixed(". In its place came ", listed(successors)))}
	return a
}
