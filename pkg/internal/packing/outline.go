package packing

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// Schedule returns what core's scheduler does with the pods. It logs, publishes and nominates nothing, and it changes
// the nodes, which must be copies.
func (p *Planner) Schedule(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode, options ...scheduler.Options) (scheduler.Results, error) {
	return p.schedule(ctx, p.Kube, pods, nodes, options)
}

func (p *Planner) schedule(ctx context.Context, kube client.Client, pods []*corev1.Pod, nodes []*state.StateNode, options []scheduler.Options) (scheduler.Results, error) {
	ctx = log.IntoContext(ctx, logging.NopLogger)
	moving := sets.New(lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (types.UID, bool) { return pod.UID, pod.Spec.NodeName != "" })...)
	provisioner := provisioning.NewProvisioner(kube, silent{}, p.Cloud, p.Cluster, p.Clock, p.Devices, nil)
	solver, err := provisioner.NewScheduler(ctx, pods, nodes, moving, slices.Concat(p.Scheduling, options)...)
	if err != nil {
		return scheduler.Results{}, fmt.Errorf("creating a scheduler, %w", err)
	}
	results, err := solver.Solve(ctx, pods)
	if err != nil {
		return scheduler.Results{}, fmt.Errorf("scheduling pods, %w", err)
	}
	return results.TruncateInstanceTypes(ctx, scheduler.MaxInstanceTypes), nil
}

type silent struct{}

func (silent) Publish(...events.Event) {}

// outlines returns the results of core's scheduler to start from, the most promising first.
func (s *search) outlines(ctx context.Context) ([]scheduler.Results, error) {
	pods, spared := s.spareFromGPUs(s.core.Results)
	// Core's scheduler sets gauges under the caller's name.
	ctx = injection.WithControllerName(ctx, "packing")
	var outlines []scheduler.Results
	if s.limitsMayMislead() {
		unlimited, err := s.schedule(ctx, withoutLimits{s.Kube, s.market}, copies(pods), nodesBefore(s.core.Results), s.Options)
		if err != nil {
			return nil, err
		}
		outlines = append(outlines, unlimited)
		trimmed := s.trim(unlimited)
		dropped := podsOnClaims(lo.Without(unlimited.NewNodeClaims, trimmed.NewNodeClaims...))
		if len(dropped) > 0 && len(placed(trimmed)) > len(placed(s.core.Results)) && !s.relyOn(placedPods(trimmed), dropped) {
			outlines = append(outlines, trimmed)
		}
	}
	if !spared {
		return append(outlines, s.core.Results), nil
	}
	limited, err := s.schedule(ctx, s.Kube, copies(pods), nodesBefore(s.core.Results), s.Options)
	return append(outlines, limited), err
}

// limitsMayMislead reports whether core may have turned a pod away from a NodePool that has room for it. Against a
// limit, core counts each new node as the largest plan that it could still become.
func (s *search) limitsMayMislead() bool {
	return lo.SomeBy(lo.Values(s.market.pools), func(pool *pool) bool {
		elsewhere := lo.SomeBy(s.core.NewNodeClaims, func(claim *scheduler.NodeClaim) bool { return claim.NodePoolName != pool.Name })
		return pool.class.Spec.Packing.Cheapest() && len(pool.Spec.Limits) > 0 && (elsewhere || len(s.core.PodErrors) > 0)
	})
}

// withoutLimits hides the limits of the NodePools that are packed for price. narrow enforces them instead.
type withoutLimits struct {
	client.Client
	market *Market
}

func (c withoutLimits) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pools, ok := list.(*karpv1.NodePoolList); ok {
		for i := range pools.Items {
			if pool, known := c.market.pools[pools.Items[i].Name]; known && pool.class.Spec.Packing.Cheapest() {
				pools.Items[i].Spec.Limits = nil
			}
		}
	}
	return err
}

// trim keeps as many of an outline's NodeClaims as the limits allow, those that hold core's own choice of pods first.
// The pods of the others keep the errors that core gave them.
func (s *search) trim(outline scheduler.Results) scheduler.Results {
	cores := placed(s.core.Results)
	first, rest := lo.FilterReject(outline.NewNodeClaims, func(claim *scheduler.NodeClaim, _ int) bool {
		return lo.SomeBy(claim.Pods, func(pod *corev1.Pod) bool { return cores.Has(pod.UID) })
	})
	left := lo.MapValues(s.market.pools, func(pool *pool, _ string) corev1.ResourceList { return pool.limitsLeft(outline, nil) })
	outline.NewNodeClaims = lo.Filter(append(first, rest...), func(claim *scheduler.NodeClaim, _ int) bool {
		choice, priced := s.market.cheapest(claim)
		if !priced || !within(footprint(choice.instanceType), left[claim.NodePoolName]) {
			return false
		}
		left[claim.NodePoolName] = resources.Subtract(left[claim.NodePoolName], footprint(choice.instanceType))
		return true
	})
	ours := placed(outline)
	outline.PodErrors = lo.OmitBy(s.core.PodErrors, func(pod *corev1.Pod, _ error) bool { return ours.Has(pod.UID) })
	return outline
}

// relyOn reports whether the place of any of the pods depends on one of the others having its own. Without a zone's
// pods, for instance, a spread lets hardly any run in the other zones.
func (s *search) relyOn(pods, others []*corev1.Pod) bool {
	terms := lo.UniqBy(lo.FlatMap(pods, func(pod *corev1.Pod, _ int) []term { return termsOf(pod, s.IgnorePreferences) }), func(t term) string { return t.id })
	return slices.ContainsFunc(terms, func(t term) bool {
		return (t.kind == affinity || (t.kind == spread && !t.perNode())) && slices.ContainsFunc(others, t.selects)
	})
}

// nodesBefore returns the existing nodes of a result as they were before pods were placed on them.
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

func placedPods(results scheduler.Results) []*corev1.Pod {
	existing := lo.FlatMap(results.ExistingNodes, func(node *scheduler.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
	return append(existing, podsOnClaims(results.NewNodeClaims)...)
}

func placed(results scheduler.Results) sets.Set[types.UID] {
	return sets.New(lo.Map(placedPods(results), func(pod *corev1.Pod, _ int) types.UID { return pod.UID })...)
}

// allPods returns each pod once. Disruption gives an error to a pod that it places on a node that is not ready.
func allPods(results scheduler.Results) []*corev1.Pod {
	return lo.UniqBy(slices.AppendSeq(placedPods(results), maps.Keys(results.PodErrors)), func(pod *corev1.Pod) types.UID { return pod.UID })
}

func copies(pods []*corev1.Pod) []*corev1.Pod {
	return lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return pod.DeepCopy() })
}
