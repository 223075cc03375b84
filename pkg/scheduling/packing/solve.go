package packing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// unnamedSolver labels the metrics of those runs of core's scheduler that are not a controller's own.
const unnamedSolver = "packing"

// solveFirst puts in the plan what core would buy.
func (p *planning) solveFirst(ctx context.Context, plan *Plan) error {
	if p.Solved != nil {
		return p.adoptSolved(ctx, plan)
	}
	if len(p.Pods) == 0 {
		return nil
	}
	ctx, cancel := withBudget(log.IntoContext(ctx, p.Log), p.Budget.Solve)
	defer cancel()
	var err error
	plan.Core.Results, err = p.solve(ctx, p.market, p.Pods, p.startingNodes(), (*eventList)(&plan.Events))
	began := plan.Core.PodErrors != nil
	if began && errors.Is(err, context.DeadlineExceeded) {
		plan.Partial = true
		return nil
	}
	return err
}

// adoptSolved puts in the plan the result that came with the request.
func (p *planning) adoptSolved(ctx context.Context, plan *Plan) error {
	plan.Core.Results = *p.Solved
	for _, claim := range p.Solved.NewNodeClaims {
		// Such a NodeClaim has no price, so it would pass any spend cap.
		if p.market.pools[claim.NodePoolName] == nil {
			return fmt.Errorf("NodePool %s can no longer launch nodes", claim.NodePoolName)
		}
	}
	// Core knows of no reservations, so it may have added nodes for pods that have one booting. That cannot happen in a
	// consolidation, which has at most one new node, at a lower price.
	if p.Consolidation || !slices.ContainsFunc(p.nodes, p.isBooting) {
		return nil
	}
	pods := allPods(*p.Solved)
	booting, err := p.assign(ctx, pods, false)
	if err == nil && anyWaiting(booting) {
		plan.Core.Results, err = p.solveAgain(ctx, p.market, pods, *p.Solved)
	}
	return err
}

// solveAgain runs core's scheduler on the existing nodes of an earlier result.
func (p *planning) solveAgain(ctx context.Context, market *Market, pods []*corev1.Pod, on scheduler.Results) (scheduler.Results, error) {
	return p.solve(injection.WithControllerName(ctx, ""), market, pods, nodesBefore(on), &eventList{})
}

// solveOnce runs core's scheduler, which changes the nodes. If ctx ends while it places pods, it returns the results so far
// together with the error.
func (p *planning) solveOnce(
	ctx context.Context, market *Market, pods []*corev1.Pod, nodes []*state.StateNode, recorder events.Recorder,
) (scheduler.Results, error) {
	if injection.GetControllerName(ctx) == "" {
		ctx = injection.WithControllerName(ctx, unnamedSolver)
		defer dropSolverMetrics()
	}
	objects := memclient.Of(p.objects)
	err := objects.Replace(market.nodePoolList())
	if p.Ignore.DaemonSets {
		err = errors.Join(err, objects.Replace(&appsv1.DaemonSetList{}))
	}
	if err != nil {
		return scheduler.Results{}, err
	}
	// Core's scheduler changes the pods that it is given.
	pods = lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() })
	moving := uids(lo.Filter(pods, isBound))
	for _, node := range nodes {
		// Core would take our cordon for a lasting one.
		if node.Node != nil {
			reservation.Release(node.Node)
		}
	}
	cloud := marketCloud{market: market}
	provisioner := provisioning.NewProvisioner(
		daemons.ForScheduler(objects, cloud), recorder, cloud, p.cluster, p.clock, p.devices, nil, p.predictions)
	solver, err := provisioner.NewScheduler(ctx, pods, nodes, moving, p.schedulerOptions()...)
	if err != nil {
		return scheduler.Results{}, fmt.Errorf("creating a scheduler, %w", err)
	}
	if pods, err = p.placeReserved(ctx, solver, pods); err != nil {
		return scheduler.Results{}, err
	}
	results, err := solver.Solve(ctx, pods)
	if err != nil {
		err = fmt.Errorf("scheduling pods, %w", err)
	}
	return results.TruncateInstanceTypes(ctx, scheduler.MaxInstanceTypes), err
}

// ClientForCore returns the client to build core's Provisioner with. It corrects how core reads DaemonSets and preferences,
// and hides the NodePools that are asleep.
func (p *Planner) ClientForCore(kube client.Client) client.Client {
	return timetable.AwakeOnly(preference.ProvisionerClient(daemons.ForScheduler(kube, p.Cloud)), p.Clock)
}

func dropSolverMetrics() {
	ours := map[string]string{scheduler.ControllerLabel: unnamedSolver}
	scheduler.QueueDepth.DeletePartialMatch(ours)
	scheduler.PendingPodsByEffectiveZone.DeletePartialMatch(ours)
	scheduler.DurationSeconds.DeletePartialMatch(ours)
	scheduler.TopologyBuildDurationSeconds.DeletePartialMatch(ours)
}

func (p *planning) schedulerOptions() []scheduler.Options {
	workers := cmp.Or(p.Workers, int(math.Ceil(float64(p.settings.CPURequests)/1000)))
	options := []scheduler.Options{scheduler.MinValuesPolicy(p.settings.MinValuesPolicy), scheduler.NumConcurrentReconciles(workers)}
	if p.ignoresPreferences() {
		options = append(options, scheduler.IgnorePreferences)
	}
	if p.Consolidation {
		options = append(options, scheduler.IsConsolidationSimulation)
	}
	return options
}

func (s *Snapshot) ignoresPreferences() bool {
	return s.settings.PreferencePolicy == coreoptions.PreferencePolicyIgnore
}

// startingNodes returns copies of the nodes that the request lets core's scheduler see.
func (p *planning) startingNodes() []*state.StateNode {
	var nodes []*state.StateNode
	for _, node := range p.nodes.Active() {
		if p.Without.Has(node.ProviderID()) {
			continue
		}
		node = node.DeepCopy()
		if p.Full != nil && p.Full(node) {
			makeFull(node)
		}
		nodes = append(nodes, node)
	}
	return nodes
}

func makeFull(node *state.StateNode) {
	if node.Node != nil {
		node.Node.Status.Allocatable = nil
	}
	if node.NodeClaim != nil {
		node.NodeClaim.Status.Allocatable = nil
	}
}

// marketCloud is as much of a cloud provider as core needs to build a scheduler.
type marketCloud struct {
	cloudprovider.CloudProvider
	market *Market
}

func (marketCloud) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha1.UpCloudNodeClass{}}
}

func (c marketCloud) GetInstanceTypes(_ context.Context, nodePool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	if pool, known := c.market.pools[nodePool.Name]; known {
		return slices.Clone(pool.all), nil
	}
	return nil, c.market.failures[nodePool.Name]
}

// eventList is a recorder that keeps the events.
type eventList []events.Event

func (l *eventList) Publish(published ...events.Event) { *l = append(*l, published...) }

// nodesBefore returns copies of the existing nodes of a result, as they were before pods were placed on them.
func nodesBefore(results scheduler.Results) []*state.StateNode {
	return lo.Map(results.ExistingNodes, func(existing *scheduler.ExistingNode, _ int) *state.StateNode {
		node := existing.DeepCopy()
		for _, pod := range existing.Pods {
			node.HostPortUsage().DeletePod(client.ObjectKeyFromObject(pod))
			node.VolumeUsage().DeletePod(client.ObjectKeyFromObject(pod))
		}
		return node
	})
}

func podsOnClaims(claims []*scheduler.NodeClaim) []*corev1.Pod {
	return lo.FlatMap(claims, func(claim *scheduler.NodeClaim, _ int) []*corev1.Pod { return claim.Pods })
}

func placedPods(results scheduler.Results) []*corev1.Pod {
	existing := lo.FlatMap(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
	return append(existing, podsOnClaims(results.NewNodeClaims)...)
}

func placed(results scheduler.Results) sets.Set[types.UID] { return uids(placedPods(results)) }

// allPods returns each pod once. Disruption gives an error to a pod that it places on a node that is not ready.
func allPods(results scheduler.Results) []*corev1.Pod {
	return lo.UniqBy(slices.AppendSeq(placedPods(results), maps.Keys(results.PodErrors)), (*corev1.Pod).GetUID)
}

func claimsOf(claims []*scheduler.NodeClaim, pool string) []*scheduler.NodeClaim {
	return lo.Filter(claims, func(claim *scheduler.NodeClaim, _ int) bool { return claim.NodePoolName == pool })
}

func poolOf(claim *scheduler.NodeClaim) string { return claim.NodePoolName }

func isBound(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName != "" }

func uids(pods []*corev1.Pod) sets.Set[types.UID] {
	return sets.New(lo.Map(pods, func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
}
