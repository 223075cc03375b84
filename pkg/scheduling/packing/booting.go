package packing

import (
	"maps"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// bootTime is how long a planned fleet may take to become ready before more nodes are bought for its pods.
const bootTime = 4 * time.Minute

// booting remembers each NodePool's latest planned fleet. While that boots, core's scheduler fits the pods onto it anew
// in every round, less well than the plan did, and would buy further nodes for the pods that it leaves over.
type booting struct {
	mu     sync.Mutex
	fleets bootingFleets
}

// bootingFleets is keyed by NodePool.
type bootingFleets map[string]bootingFleet

type bootingFleet struct {
	// nodes counts all of the NodePool's, and pods are those that have a place on one that is not ready.
	nodes int
	pods  sets.Set[types.UID]
	until time.Time
}

// fleetOf describes one NodePool's part of a result, and says whether any of its existing nodes is not ready.
func fleetOf(results scheduler.Results, pool string) (fleet bootingFleet, unready bool) {
	pods := podsOnClaims(claimsOf(results.NewNodeClaims, pool))
	for _, node := range results.ExistingNodes {
		if node.Labels()[karpv1.NodePoolLabelKey] != pool {
			continue
		}
		fleet.nodes++
		if !node.Initialized() {
			pods = append(pods, node.Pods...)
			unready = true
		}
	}
	fleet.pods = uids(pods)
	return fleet, unready
}

// remember records a purchase that the planner changed, or that adds to a planned fleet that is still booting.
func (b *booting) remember(plan *Plan, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for pool, bought := range lo.CountValuesBy(plan.Chosen.NewNodeClaims, poolOf) {
		if plan.Changed || now.Before(b.fleets[pool].until) {
			fleet, _ := fleetOf(plan.Chosen.Results, pool)
			fleet.nodes += bought
			fleet.until = now.Add(bootTime)
			b.fleets[pool] = fleet
		}
	}
}

// current returns a copy of the fleets that still have time to boot. For a fleet whose nodes wait for their firewall
// rules to take effect, bootTime starts when that wait ends.
func (b *booting) current(nodes state.StateNodes, now time.Time) bootingFleets {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, node := range nodes.Active() {
		pool := node.Labels()[karpv1.NodePoolLabelKey]
		if fleet, planned := b.fleets[pool]; planned && node.NodeClaim != nil && !node.Initialized() {
			fleet.until = lo.Latest(fleet.until, v1alpha1.FirewallSettles(node.NodeClaim).Add(bootTime))
			b.fleets[pool] = fleet
		}
	}
	maps.DeleteFunc(b.fleets, func(_ string, fleet bootingFleet) bool { return !now.Before(fleet.until) })
	return maps.Clone(b.fleets)
}

// dropNeedless takes from a result the NodeClaims and errors that a booting fleet makes needless, and reports whether
// there were any. A fleet no longer counts once it has lost a node, is all ready, or must share its room with other pods.
func (fleets bootingFleets) dropNeedless(results scheduler.Results) (scheduler.Results, bool) {
	before := len(results.NewNodeClaims) + len(results.PodErrors)
	for pool, planned := range fleets {
		current, unready := fleetOf(results, pool)
		if unready && current.nodes >= planned.nodes && planned.pods.IsSuperset(current.pods) {
			results.NewNodeClaims = lo.Without(results.NewNodeClaims, claimsOf(results.NewNodeClaims, pool)...)
			results.PodErrors = lo.OmitBy(results.PodErrors, func(pod *corev1.Pod, _ error) bool { return planned.pods.Has(pod.UID) })
		}
	}
	return results, len(results.NewNodeClaims)+len(results.PodErrors) < before
}
