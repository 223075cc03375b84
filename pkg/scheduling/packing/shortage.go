package packing

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

const (
	// shortageLifetime spans several provisioning rounds, which come every 10 s for as long as a pod waits.
	shortageLifetime = time.Minute
	// patience is how long pods wait for a merge to begin or for a node to be deleted, before that is given up on.
	patience = 10 * time.Minute
)

var errLastAddress = errors.New("the account's last public IPv4 address is kept for a node that replaces several, which frees more")

// Shortage is a quota or a limit that pods wait for, and what frees some of it.
type Shortage struct {
	Limit Limit
	Pods  []*corev1.Pod
	// Leaving names the nodes that are on their way out already, and Empty those that should follow at once.
	Leaving, Empty []string
	// Merge is nil while any node is leaving or empty, or if no nodes can be merged.
	Merge *Merge
}

// Nodes names the nodes that should go now, whatever is left of their paid hour. The Shortage may be nil.
func (s *Shortage) Nodes() []string {
	if s == nil {
		return nil
	}
	return slices.Concat(s.Empty, lo.FromPtr(s.Merge).Nodes)
}

// Ending reports whether some of the limit is about to be freed. The Shortage may be nil.
func (s *Shortage) Ending() bool { return s != nil && len(s.Leaving)+len(s.Nodes()) > 0 }

// observedShortage is what the latest plan for the pending pods found.
type observedShortage struct {
	*Shortage
	at time.Time
}

// Shortage returns that of the latest plan with Request.FreeLimits that Observe was given, or nil.
func (p *Planner) Shortage() *Shortage {
	if latest := p.shortage.Load(); latest != nil && p.Clock.Since(latest.at) < shortageLifetime {
		return latest.Shortage
	}
	return nil
}

// need is the servers that one limit keeps pods from getting.
type need struct {
	limit  Limit
	claims []*scheduler.NodeClaim
	// takes selects the nodes that take some of the limit.
	takes func(*state.StateNode) bool
	// countsServers is true for a limit of which a large server takes no more than a small one.
	countsServers bool
}

// findShortage sets the plan's Shortage. Of several, it prefers one that can be ended.
func (p *planning) findShortage(ctx context.Context, plan *Plan) error {
	if err := p.keepLastAddress(ctx, plan); err != nil || plan.Shortage != nil {
		return err
	}
	needs, err := p.unmetNeeds(ctx, plan.Chosen.Results)
	for _, need := range needs {
		shortage, err := p.shortageOf(ctx, need, plan.Chosen.Results)
		if err != nil {
			return err
		}
		if plan.Shortage == nil || len(shortage.Nodes()) > 0 {
			plan.Shortage = shortage
		}
		if len(shortage.Nodes()) > 0 {
			break
		}
	}
	return err
}

// keepLastAddress leaves the account's last address to a merge, if one is possible. A replacement needs an address before
// the nodes that it replaces give up theirs, so once all are in use, no address can be freed without stopping pods.
func (p *planning) keepLastAddress(ctx context.Context, plan *Plan) error {
	room := p.quotaRoom(nil)
	free := room.All[quota.PublicIPv4]
	if p.account.Assumed || free == 0 {
		return nil
	}
	kept, held := lo.FilterReject(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool {
		addresses := p.market.usage([]*scheduler.NodeClaim{claim})[quota.PublicIPv4]
		free -= addresses
		return addresses == 0 || free > 0
	})
	pods := lo.Reject(podsOnClaims(held), func(pod *corev1.Pod, _ int) bool { return provisioning.IsVirtualPod(pod) })
	if len(pods) == 0 || p.mergeOverdue(pods) {
		return nil
	}
	results := plan.Chosen.Results
	results.NewNodeClaims = kept
	need := p.quotaNeed(quota.PublicIPv4, room)
	need.claims = held
	shortage, err := p.shortageOf(ctx, need, results)
	// A merge that buys nothing needs no address, and can be made when the next pod waits.
	if err != nil || shortage.Merge == nil || len(shortage.Merge.Plan.Chosen.NewNodeClaims) == 0 {
		return err
	}
	results.PodErrors = lo.Assign(results.PodErrors)
	for _, pod := range shortage.Pods {
		results.PodErrors[pod] = errLastAddress
	}
	plan.Chosen = p.market.Priced(results)
	plan.Changed = true
	plan.Shortage = shortage
	return nil
}

// mergeOverdue reports whether pods have waited long with no node bought, as when disruption is stuck.
func (p *planning) mergeOverdue(pods []*corev1.Pod) bool {
	since := lo.EarliestBy(pods, func(pod *corev1.Pod) time.Time { return pod.CreationTimestamp.Time }).CreationTimestamp.Time
	for i := range p.servers.NodeClaims {
		since = lo.Latest(since, p.servers.NodeClaims[i].CreationTimestamp.Time)
	}
	return p.taken.Sub(since) > patience
}

// unmetNeeds returns what would be bought for the pods that a result leaves out, were it not for quotas and limits.
func (p *planning) unmetNeeds(ctx context.Context, results scheduler.Results) ([]*need, error) {
	pods := waitingSample(results)
	if len(pods) == 0 || !p.Limited() {
		return nil, nil
	}
	unlimited := &planning{Snapshot: p.Snapshot, Request: Request{
		Pods: pods, Full: func(*state.StateNode) bool { return true }, Ignore: Ignore{Limits: true, Quotas: true}, Budget: p.Budget,
	}}
	unlimited.market = p.marketFor(&unlimited.Request)
	var plan Plan
	if err := unlimited.solveFirst(ctx, &plan); err != nil {
		return nil, err
	}
	var needs []*need
	for _, claim := range plan.Core.NewNodeClaims {
		server, priced := unlimited.market.cheapest(claim)
		if !priced {
			continue
		}
		found := p.needFor(p.market.pools[claim.NodePoolName], server)
		if found == nil {
			continue
		}
		if !slices.ContainsFunc(needs, func(other *need) bool { return other.limit == found.limit }) {
			needs = append(needs, found)
		}
		same, _ := lo.Find(needs, func(other *need) bool { return other.limit == found.limit })
		same.claims = append(same.claims, claim)
	}
	return needs, nil
}

// waitingSample returns some of each workload's pods that a result leaves out, as thousands may wait at a limit for days.
func waitingSample(results scheduler.Results) []*corev1.Pod {
	const perWorkload = 20
	byOwner := map[types.UID][]*corev1.Pod{}
	for pod, err := range results.PodErrors {
		if _, capped := errors.AsType[*spend.CapError](err); !capped && !provisioning.IsVirtualPod(pod) {
			byOwner[ownerOf(pod)] = append(byOwner[ownerOf(pod)], pod)
		}
	}
	return lo.FlatMap(lo.Values(byOwner), func(pods []*corev1.Pod, _ int) []*corev1.Pod { return pods[:min(len(pods), perWorkload)] })
}

func ownerOf(pod *corev1.Pod) types.UID {
	return cmp.Or(lo.FromPtr(metav1.GetControllerOfNoCopy(pod)).UID, pod.UID)
}

// needFor returns the limit that rules out a server, or nil. One on the number of servers comes first, since it rules out
// the smaller ones too.
func (p *planning) needFor(pool *pool, server choice) *need {
	room := p.quotaRoom(nil)
	usage := server.usage()
	usage[quota.Nodes] = 0
	resource, overKnownQuota := usage.FirstOver(room.All)
	_, overQuota := p.overQuota[poolOffering{pool.Name, server.instanceType.Name, server.zone}]
	exceeded := p.exceededLimits(pool, footprint(server.instanceType), nil)
	inPool := func(node *state.StateNode) bool { return node.Labels()[karpv1.NodePoolLabelKey] == pool.Name }
	switch {
	case slices.Contains(exceeded, resources.Node):
		return &need{limit: pool.limit(resources.Node), takes: inPool, countsServers: true}
	case overQuota && usage[quota.PublicIPv4] > room.All[quota.PublicIPv4]:
		return p.quotaNeed(quota.PublicIPv4, room)
	case len(exceeded) > 0:
		return &need{limit: pool.limit(exceeded[0]), takes: inPool}
	case overQuota && overKnownQuota:
		return p.quotaNeed(resource, room)
	case overQuota:
		return &need{limit: unknownQuota, takes: (*state.StateNode).Managed}
	default:
		return nil
	}
}

func (p *planning) quotaNeed(resource quota.Resource, room quota.Room) *need {
	takes := func(node *state.StateNode) bool {
		return node.Managed() && p.servers.UsageOf(node.NodeClaim)[resource] > 0
	}
	return &need{limit: p.quotaLimit(resource, room), takes: takes, countsServers: resource == quota.PublicIPv4}
}
