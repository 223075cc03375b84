package packing

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// bootTime is how long a planned fleet may take to become ready before more nodes are bought for its pods.
const bootTime = 4 * time.Minute

// booting remembers each NodePool's latest planned fleet. While that boots, core's scheduler fits the pods onto it anew
// in every round, less well than the plan did, and would buy further nodes for the pods that it leaves over.
type booting struct {
	mu     sync.Mutex
	fleets map[string]bootingFleet
}

type bootingFleet struct {
	// nodes counts all of the NodePool's, and pods are those that have a place on one that is not ready.
	nodes int
	pods  sets.Set[types.UID]
	until time.Time
}

// fleetOf describes one NodePool's part of a result, and says whether any of its existing nodes is not ready.
func fleetOf(results scheduler.Results, pool string) (fleet bootingFleet, unready bool) {
	var pods []*corev1.Pod
	for _, node := range results.ExistingNodes {
		if node.Labels()[karpv1.NodePoolLabelKey] != pool {
			continue
		}
		if fleet.nodes++; !node.Initialized() {
			pods, unready = append(pods, node.Pods...), true
		}
	}
	pods = append(pods, podsOnClaims(claimsOf(results, pool))...)
	fleet.pods = sets.New(lo.Map(pods, func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
	return fleet, unready
}

func claimsOf(results scheduler.Results, pool string) []*scheduler.NodeClaim {
	return lo.Filter(results.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool { return claim.NodePoolName == pool })
}

// remember records a purchase that the planner changed, or that adds to a planned fleet that is still booting.
func (b *booting) remember(plan *Plan, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for pool, claims := range lo.GroupBy(plan.Chosen.NewNodeClaims, func(claim *scheduler.NodeClaim) string { return claim.NodePoolName }) {
		if plan.Changed || now.Before(b.fleets[pool].until) {
			fleet, _ := fleetOf(plan.Chosen.Results, pool)
			fleet.nodes, fleet.until = fleet.nodes+len(claims), now.Add(bootTime)
			b.fleets[pool] = fleet
		}
	}
}

// allowForFirewalls extends the deadline of a fleet whose nodes wait for their firewall rules to take effect, so that
// bootTime starts when that wait ends.
func (b *booting) allowForFirewalls(results scheduler.Results) {
	for _, node := range results.ExistingNodes {
		pool := node.Labels()[karpv1.NodePoolLabelKey]
		if fleet, planned := b.fleets[pool]; planned && node.NodeClaim != nil && !node.Initialized() {
			fleet.until = lo.Latest(fleet.until, v1alpha1.FirewallSettles(node.NodeClaim).Add(bootTime))
			b.fleets[pool] = fleet
		}
	}
}

// without takes from a result the NodeClaims and errors that a booting fleet makes needless, and reports whether there
// were any. A fleet no longer counts once it has lost a node, is all ready, or must share its room with other pods.
func (b *booting) without(results scheduler.Results, now time.Time) (scheduler.Results, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.allowForFirewalls(results)
	maps.DeleteFunc(b.fleets, func(_ string, fleet bootingFleet) bool { return !now.Before(fleet.until) })
	before := len(results.NewNodeClaims) + len(results.PodErrors)
	for pool, planned := range b.fleets {
		if current, unready := fleetOf(results, pool); unready && current.nodes >= planned.nodes && planned.pods.IsSuperset(current.pods) {
			results.NewNodeClaims = slices.DeleteFunc(slices.Clone(results.NewNodeClaims), func(claim *scheduler.NodeClaim) bool { return claim.NodePoolName == pool })
			results.PodErrors = lo.OmitBy(results.PodErrors, func(pod *corev1.Pod, _ error) bool { return planned.pods.Has(pod.UID) })
		}
	}
	return results, len(results.NewNodeClaims)+len(results.PodErrors) < before
}
