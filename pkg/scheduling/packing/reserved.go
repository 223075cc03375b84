package packing

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// reservationTime counts from registration, and outlasts every stage of opening. A pod that is still pending by then may
// be one that kube-scheduler refuses there.
const reservationTime = 6 * time.Minute

// assign returns each booting node by its provider ID, with those of the pods that it is reserved for. Unless allWait is
// set, that leaves out the pods of a node that might only be disrupted.
func (s *Snapshot) assign(ctx context.Context, pods []*corev1.Pod, allWait bool) (map[string]*reservation.Booting, error) {
	booting := map[string]*reservation.Booting{}
	leaving := sets.New[string]()
	for _, node := range s.nodes {
		if node.MarkedForDeletion() {
			leaving.Insert(node.Name())
		} else if s.isBooting(node) || s.awaitsEvacuees(node) {
			bound, err := node.Pods(ctx, s.objects)
			if err != nil {
				return nil, fmt.Errorf("listing the pods of node %s, %w", node.Name(), err)
			}
			bound = slices.DeleteFunc(bound, func(pod *corev1.Pod) bool { return !podutils.IsReschedulable(pod) })
			booting[node.ProviderID()] = &reservation.Booting{Claim: node.NodeClaim, Bound: bound}
		}
	}
	if len(booting) > 0 {
		waits := func(pod *corev1.Pod, _ int) bool {
			return allWait || !podutils.IsScheduled(pod) || leaving.Has(pod.Spec.NodeName)
		}
		reservation.Assign(lo.Values(booting), lo.Filter(pods, waits))
	}
	return booting, nil
}

func (s *Snapshot) isBooting(node *state.StateNode) bool {
	if node.Initialized() || !reservation.IsBooting(node.NodeClaim) {
		return false
	}
	registered := reservation.RegisteredAt(node.NodeClaim)
	return registered.IsZero() || s.taken.Sub(registered) < reservationTime
}

func anyWaiting(booting map[string]*reservation.Booting) bool {
	return lo.SomeBy(lo.Values(booting), func(node *reservation.Booting) bool { return len(node.Waiting) > 0 })
}

// placeReserved puts pods on the booting nodes that are reserved for them, and returns the pods that are left. Core's
// scheduler would fit them all anew, less well than the plan did, and buy more nodes for those that it left over.
func (p *planning) placeReserved(ctx context.Context, solver *scheduler.Scheduler, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	booting, err := p.assign(ctx, pods, p.PodsWait && len(p.Without) == 0)
	if err != nil || !anyWaiting(booting) {
		return pods, err
	}
	// Solving for no pods is the only way to get at the scheduler's nodes.
	defer dropSolverMetrics()
	empty, _ := solver.Solve(injection.WithControllerName(ctx, unnamedSolver), nil)
	for _, node := range empty.ExistingNodes {
		for _, pod := range lo.FromPtr(booting[node.ProviderID()]).Waiting {
			p.placeIfRoom(ctx, node, pod)
		}
	}
	done := placed(empty)
	return lo.Reject(pods, func(pod *corev1.Pod, _ int) bool { return done.Has(pod.UID) }), nil
}

// placeIfRoom checks that the real node has room for the pod. The pod's own rules about other pods held for the plan as
// a whole, and need not hold for one pod after another, so they are not checked again.
func (p *planning) placeIfRoom(ctx context.Context, node *scheduler.ExistingNode, pod *corev1.Pod) {
	volumes, err := scheduling.GetVolumes(ctx, p.objects, pod)
	// Only core's scheduler can allocate devices.
	if err != nil || podutils.HasDRARequirements(pod) {
		return
	}
	data := p.podData(ctx, pod)
	data.Requirements = scheduling.NewRequirements()
	// Core finds a pod's rules by its UID.
	withoutRules := *pod
	withoutRules.UID = ""
	if requirements, _, err := node.CanAdd(ctx, &withoutRules, &data, volumes, nil); err == nil {
		node.Add(ctx, pod, &data, requirements, volumes, nil)
	}
}

// ChangedReservations returns the booting NodeClaims on which a result puts other pods than they are reserved for, each
// with its new counts.
func (s *Snapshot) ChangedReservations(ctx context.Context, results scheduler.Results) (map[*karpv1.NodeClaim]reservation.Counts, error) {
	booting, err := s.assign(ctx, allPods(results), true)
	changed := map[*karpv1.NodeClaim]reservation.Counts{}
	for _, node := range results.ExistingNodes {
		reserved := booting[node.ProviderID()]
		if reserved != nil && !maps.Equal(reservation.Count(node.Pods), reservation.Count(reserved.Waiting)) {
			changed[reserved.Claim] = reservation.Count(slices.Concat(reserved.Bound, node.Pods))
		}
	}
	return changed, err
}
