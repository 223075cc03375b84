package purchase

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

type roundKey struct{}

// round carries a plan from the planner to the creation of its NodeClaims, which core does in parallel.
type round struct {
	fleet, plain Fleet

	mu sync.Mutex
	// unbought are the planned NodeClaims that have not been created yet.
	unbought []planned
}

// planned is copied from core's NodeClaim, which core changes while it creates it.
type planned struct {
	pool         string
	requests     corev1.ResourceList
	requirements scheduling.Requirements
	pods         []*corev1.Pod
}

// Begin returns the context for one pass of the provisioner, or of a disruption method.
func Begin(ctx context.Context) context.Context { return context.WithValue(ctx, roundKey{}, &round{}) }

// Planned stores in the pass's context the NodeClaims that are about to be created, and those that Karpenter core would
// have created without the planner.
func Planned(ctx context.Context, chosen []*scheduler.NodeClaim, price float64, plain []*scheduler.NodeClaim, plainPrice float64) {
	r, begun := ctx.Value(roundKey{}).(*round)
	if !begun {
		return
	}
	r.fleet, r.plain = fleetOf(chosen, price), fleetOf(plain, plainPrice)
	r.unbought = lo.Map(chosen, func(claim *scheduler.NodeClaim, _ int) planned {
		return planned{claim.NodePoolName, claim.Spec.Resources.Requests, scheduling.NewRequirements(claim.Requirements.Values()...), claim.Pods}
	})
}

func fleetOf(claims []*scheduler.NodeClaim, price float64) Fleet {
	return Fleet{Nodes: len(claims), Pods: lo.SumBy(claims, func(claim *scheduler.NodeClaim) int { return len(claim.Pods) }), Price: rounded(price)}
}

func rounded(price float64) float64 { return math.Round(price*1e6) / 1e6 }

// Replacing records on each of the commands' replacements which nodes it replaces, and why.
func Replacing(ctx context.Context, reason karpv1.DisruptionReason, commands []disruption.Command) {
	record := Record{Reason: string(reason)}
	// The round holds only the last plan, so its prices are known to match only when there is one command.
	if r, begun := ctx.Value(roundKey{}).(*round); begun && len(commands) == 1 {
		record.Fleet, record.Plain = r.fleet, r.plain
	}
	for _, command := range commands {
		record.Replaces, record.ReplacedPrice = NamesOf(command.SourceNodeNames()), rounded(command.SourceCost())
		for _, replacement := range command.Replacements {
			if reason == karpv1.DisruptionReasonDrifted {
				record.Drift = lo.FromPtr(command.Candidates[0].NodeClaim.StatusConditions().Get(karpv1.ConditionTypeDrifted)).Reason
			}
			record.setPods(replacement.Pods)
			replacement.Annotations = record.addedTo(replacement.Annotations)
		}
	}
}

// Client returns a client that adds a Record to each NodeClaim that it creates during a pass. This has to happen in the
// client, because Karpenter core's provisioner has no hook between planning its NodeClaims and creating them.
func Client(kube client.Client) client.Client { return recordingClient{kube} }

type recordingClient struct{ client.Client }

func (c recordingClient) Create(ctx context.Context, object client.Object, options ...client.CreateOption) error {
	r, begun := ctx.Value(roundKey{}).(*round)
	if claim, isClaim := object.(*karpv1.NodeClaim); isClaim && begun {
		claim.Annotations = r.take(claim).addedTo(claim.Annotations)
	}
	return c.Client.Create(ctx, object, options...)
}

// take removes a NodeClaim's entry from the plan and returns its Record. If several entries match, any will do, since
// each could hold the others' pods. None matches if Karpenter core has scheduled again with another result.
func (r *round) take(claim *karpv1.NodeClaim) *Record {
	requirements := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...)
	r.mu.Lock()
	defer r.mu.Unlock()
	at := slices.IndexFunc(r.unbought, func(p planned) bool {
		return p.pool == claim.Labels[karpv1.NodePoolLabelKey] && equality.Semantic.DeepEqual(p.requests, claim.Spec.Resources.Requests) &&
			p.requirements.Intersects(requirements) == nil
	})
	record := &Record{Reason: ForPods}
	if at >= 0 {
		pods := r.unbought[at].pods
		r.unbought = slices.Delete(r.unbought, at, at+1)
		record.Fleet, record.Plain = r.fleet, r.plain
		record.Replaces = NamesOf(lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (string, bool) { return pod.Spec.NodeName, pod.Spec.NodeName != "" }))
		record.setPods(pods)
	}
	return record
}
