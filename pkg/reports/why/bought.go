package why

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Bought says why a NodeClaim was created.
type Bought struct {
	Reason
	At     time.Time        `json:"at"`
	Record *purchase.Record `json:"record,omitempty"`
	// PassedOver names what its NodePool allows, and UpCloud was refusing at the time.
	PassedOver string `json:"passedOver,omitempty"`
	// Room is nil unless the purchase left room on purpose.
	Room *packing.Room `json:"room,omitempty"`
}

func bought(claim *karpv1.NodeClaim, pool *karpv1.NodePool, currency string) *Bought {
	b := boughtFor(claim, pool, currency)
	b.PassedOver = claim.Annotations[v1alpha1.AnnotationPassedOver]
	b.Message += prefixed(". At its launch it could not have ", b.PassedOver)
	return b
}

func boughtFor(claim *karpv1.NodeClaim, pool *karpv1.NodePool, currency string) *Bought {
	b := &Bought{At: claim.CreationTimestamp.UTC()}
	record, recorded := purchase.Of(claim)
	switch {
	case !recorded && pool != nil && pool.Spec.Replicas != nil:
		b.Reason = because(Static, "to make up the replicas of the static NodePool %s", pool.Name)
		return b
	case !recorded:
		b.Reason = because(NoRecord, "for a reason that is not recorded: "+
			"its NodeClaim was made by hand, or by a version of the controller that kept no record")
		return b
	case record.Reason == purchase.ForPods:
		b.Reason = because(ForPods, "for %s", waitingPods(&record))
	default:
		b.Reason = because(Replacement, "to replace %s, %s", some(record.Replaces), replacedBecause(&record, currency))
	}
	b.Record = &record
	b.Message += comparison(&record, currency)
	if room, left := packing.RoomOf(claim); left {
		b.Room = &room
		b.Message += roomLeft(&room, currency)
	}
	return b
}

func waitingPods(record *purchase.Record) string {
	var parts []string
	if record.Pods.Count > 0 {
		noun := "pending pod"
		if record.Replaces.Count > 0 {
			noun = "pod"
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", advice.Count(record.Pods.Count, noun), some(record.Pods)))
	}
	if record.Headroom > 0 {
		parts = append(parts, "the headroom of a CapacityBuffer")
	}
	text := cmp.Or(strings.Join(parts, " and "), "pending pods")
	if record.Replaces.Count > 0 {
		text += ", when " + some(record.Replaces) + " had to be drained"
	}
	return text
}

func replacedBecause(record *purchase.Record, currency string) string {
	switch karpv1.DisruptionReason(record.Reason) {
	case karpv1.DisruptionReasonDrifted:
		return "which had drifted (" + record.Drift + ")"
	case karpv1.DisruptionReasonUnderutilized:
		return "which cost more than the pods needed: " + hourly(record.ReplacedPrice, currency)
	default:
		return "which was " + strings.ToLower(record.Reason)
	}
}

func comparison(record *purchase.Record, currency string) string {
	fleet, plain := record.Fleet, record.Plain
	if fleet.Price == 0 {
		return ""
	}
	text := fmt.Sprintf(". That purchase was %s at %s", advice.Count(fleet.Nodes, "node"), hourly(fleet.Price, currency))
	if plain == fleet {
		return text + ", the same as plain Karpenter's"
	}
	if plain.Nodes == 0 {
		return text + "; plain Karpenter would have bought none in this NodePool"
	}
	text += fmt.Sprintf("; plain Karpenter would have bought %d at %.4f", plain.Nodes, plain.Price)
	if plain.Pods != fleet.Pods {
		text += fmt.Sprintf(", for %s in place of %d", advice.Count(plain.Pods, "pod"), fleet.Pods)
	}
	return text
}
