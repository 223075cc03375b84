package lifecycle

import (
	"context"
	"fmt"
	"sync"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

// explanations has each state in which an orphan is counted, with the end of its log line.
var explanations = map[rules.Reason]string{
	rules.Removing: "removing it",
	rules.Draining: "draining its Node before removing it",
	rules.DryRun:   "it would be removed, but this is a dry run",
	rules.Quarantined: "leaving it, as several working nodes lost their NodeClaims at once; " +
		"restore the NodeClaims, or stop the server to have it removed",
	rules.Stranger: "leaving it, as it belongs to another cluster of the same name; " +
		"if this cluster was restored, set CLUSTER_IDENTITY to the server's karpenter_cluster_id label",
	rules.Unidentified: "leaving it, as it has this cluster's name but no identity; delete it by hand if it is not in use",
	rules.Kept:         "leaving it, as it is in use or is a copy of a root disk",
}

// report counts orphaned servers, disks and Nodes, and NodeClaims without a Node. It logs each finding once, and not on
// every pass.
type report struct {
	mu     sync.Mutex
	states map[finding]rules.Reason
}

type finding struct {
	subject rules.Subject
	name    string
}

// newReport starts every series at zero, as a query cannot see the rise of one that first appears at 1.
func newReport() *report {
	for _, fault := range []rules.Reason{rules.ServerStopped, rules.ServerFailed, rules.ServerVanished} {
		metrics.Interruptions.WithLabelValues(string(fault), karpv1.CapacityTypeOnDemand)
		metrics.Interruptions.WithLabelValues(string(fault), karpv1.CapacityTypeSpot)
	}
	for _, subject := range []rules.Subject{rules.Server, rules.Disk, rules.Node, rules.Claim} {
		metrics.OrphansRemoved.WithLabelValues(string(subject))
		for state := range explanations {
			metrics.Orphans.WithLabelValues(string(subject), string(state))
		}
	}
	return &report{states: map[finding]rules.Reason{}}
}

func findingOf(v rules.Verdict) finding {
	switch v.Subject {
	case rules.Claim:
		return finding{v.Subject, v.Claim.Name}
	case rules.Node:
		return finding{v.Subject, v.Node.Name}
	default:
		return finding{v.Subject, v.UUID}
	}
}

// publish replaces the findings of the last pass. Those about disks last until the disks are listed again.
func (r *report) publish(ctx context.Context, verdicts []rules.Verdict, parked int, withDisks bool) {
	metrics.InterruptionsHeld.Set(float64(parked))
	current := map[finding]bool{}
	for _, v := range verdicts {
		current[findingOf(v)] = lo.HasKey(explanations, v.Reason)
		// removeDisk reports the disks that are to be removed, as only it learns whether they are free.
		if current[findingOf(v)] && (v.Subject != rules.Disk || v.Action == rules.Keep) {
			r.found(ctx, v, v.Reason)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for f := range r.states {
		if !current[f] && (withDisks || f.subject != rules.Disk) {
			r.drop(f)
		}
	}
}

func (r *report) found(ctx context.Context, v rules.Verdict, state rules.Reason) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := findingOf(v)
	if r.states[f] == state {
		return
	}
	r.drop(f)
	r.states[f] = state
	metrics.Orphans.WithLabelValues(string(f.subject), string(state)).Inc()
	lacks := "NodeClaim"
	if f.subject == rules.Claim {
		lacks = "Node"
	}
	explanation := explanations[state]
	if f.subject == rules.Claim && state == rules.Quarantined {
		explanation = "leaving it, as several lost their Nodes at once; restart their kubelets, or delete the NodeClaims"
	}
	log.FromContext(ctx).Info(fmt.Sprintf("found a %s with no %s; %s", f.subject, lacks, explanation), string(f.subject), f.name)
}

func (r *report) removed(ctx context.Context, v rules.Verdict) {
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
