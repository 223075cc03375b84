package lifecycle

import (
	"context"
	"fmt"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/fate"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

var explanations = map[fate.Reason]string{
	fate.Removing:     "removing it",
	fate.Draining:     "draining its Node before removing it",
	fate.DryRun:       "it would be removed, but this is a dry run",
	fate.Quarantined:  "leaving it, as several working nodes lost their NodeClaims at once; restore the NodeClaims, or stop the server to have it removed",
	fate.Stranger:     "leaving it, as it belongs to another cluster of the same name; if this cluster was restored, set CLUSTER_IDENTITY to the server's karpenter_cluster_id label",
	fate.Unidentified: "leaving it, as it has this cluster's name but no identity; delete it by hand if it is not in use",
	fate.Kept:         "leaving it, as it is in use or is a copy of a root disk",
}

// report counts orphaned servers, disks and Nodes, and NodeClaims without a Node. It logs each finding once, and not on
// every pass.
type report struct {
	mu     sync.Mutex
	states map[finding]fate.Reason
}

type finding struct {
	subject fate.Subject
	name    string
}

// newReport starts every series at zero, as a query cannot see the rise of one that first appears at 1.
func newReport() *report {
	for _, fault := range []fate.Reason{fate.ServerStopped, fate.ServerFailed, fate.ServerVanished} {
		metrics.Interruptions.WithLabelValues(string(fault), karpv1.CapacityTypeOnDemand)
		metrics.Interruptions.WithLabelValues(string(fault), karpv1.CapacityTypeSpot)
	}
	for _, subject := range []fate.Subject{fate.Server, fate.Disk, fate.Node, fate.Claim} {
		metrics.OrphansRemoved.WithLabelValues(string(subject))
		for state := range explanations {
			metrics.Orphans.WithLabelValues(string(subject), string(state))
		}
	}
	return &report{states: map[finding]fate.Reason{}}
}

func findingOf(v fate.Verdict) finding {
	switch v.Subject {
	case fate.Claim:
		return finding{v.Subject, v.Claim.Name}
	case fate.Node:
		return finding{v.Subject, v.Node.Name}
	default:
		return finding{v.Subject, v.UUID}
	}
}

// publish replaces the findings of the last pass. Those about disks last until the disks are listed again.
func (r *report) publish(ctx context.Context, verdicts []fate.Verdict, parked int, withDisks bool) {
	metrics.InterruptionsHeld.Set(float64(parked))
	current := map[finding]bool{}
	for _, v := range verdicts {
		current[findingOf(v)] = lo.HasKey(explanations, v.Reason)
		// removeDisk reports the disks that are to be removed, as only it learns whether they are free.
		if current[findingOf(v)] && (v.Subject != fate.Disk || v.Action == fate.Keep) {
			r.found(ctx, v, v.Reason)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for f := range r.states {
		if !current[f] && (withDisks || f.subject != fate.Disk) {
			r.drop(f)
		}
	}
}

func (r *report) found(ctx context.Context, v fate.Verdict, state fate.Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := findingOf(v)
	if r.states[f] == state {
		return
	}
	r.drop(f)
	r.states[f] = state
	metrics.Orphans.WithLabelValues(string(f.subject), string(state)).Inc()
	lacks, explanation := lo.Ternary(f.subject == fate.Claim, "Node", "NodeClaim"), explanations[state]
	if f.subject == fate.Claim && state == fate.Quarantined {
		explanation = "leaving it, as several lost their Nodes at once; restart their kubelets, or delete the NodeClaims"
	}
	log.FromContext(ctx).Info(fmt.Sprintf("found a %s with no %s; %s", f.subject, lacks, explanation), string(f.subject), f.name)
}

func (r *report) removed(ctx context.Context, v fate.Verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := findingOf(v)
	r.drop(f)
	metrics.OrphansRemoved.WithLabelValues(string(f.subject)).Inc()
	log.FromContext(ctx).Info("garbage collected "+string(f.subject), string(f.subject), f.name)
}

func (r *report) drop(f finding) {
	if state, ok := r.states[f]; ok {
		metrics.Orphans.WithLabelValues(string(f.subject), string(state)).Dec()
		delete(r.states, f)
	}
}
