package packing

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// misledPools returns the NodePools from which core may have turned a pod away although they have room for it. Against
// a limit, core counts each new node as the largest plan that it could still become.
func (s *search) misledPools() []string {
	return lo.Keys(lo.PickBy(s.market.pools, func(name string, pool *pool) bool {
		elsewhere := lo.SomeBy(s.core.NewNodeClaims, func(claim *scheduler.NodeClaim) bool { return claim.NodePoolName != name })
		return s.packsForPrice(pool) && len(pool.Spec.Limits) > 0 && (elsewhere || len(s.core.PodErrors) > 0)
	}))
}

// outlinesWithoutLimits schedules as if the given NodePools had no limits. If the result exceeds the limits of some, it
// adds an outline that is trimmed to fit, and schedules again with those NodePools' limits restored, so that a full
// NodePool does not hold up the others.
func (s *search) outlinesWithoutLimits(ctx context.Context, pods []*corev1.Pod, pools []string) ([]scheduler.Results, error) {
	var outlines []scheduler.Results
	for len(pools) > 0 {
		// narrow enforces the limits instead.
		unlimited, err := s.schedule(ctx, WithoutLimits(s.Kube, pools...), copies(pods), nodesBefore(s.core.Results), s.Options)
		if err != nil {
			return nil, err
		}
		outlines = append(outlines, unlimited)
		trimmed := s.trim(unlimited)
		dropped := lo.Without(unlimited.NewNodeClaims, trimmed.NewNodeClaims...)
		full := lo.Intersect(pools, lo.Map(dropped, func(claim *scheduler.NodeClaim, _ int) string { return claim.NodePoolName }))
		if len(full) == 0 {
			break
		}
		if len(placed(trimmed)) > len(placed(s.core.Results)) && !s.relyOn(placedPods(trimmed), podsOnClaims(dropped)) {
			outlines = append(outlines, trimmed)
		}
		pools = lo.Without(pools, full...)
	}
	return outlines, nil
}

// WithoutLimits returns a client that lists these NodePools as if they had no limits.
func WithoutLimits(kube client.Client, pools ...string) client.Client {
	return withoutLimits{kube, pools}
}

type withoutLimits struct {
	client.Client
	pools []string
}

func (c withoutLimits) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pools, ok := list.(*karpv1.NodePoolList); ok {
		for i := range pools.Items {
			if slices.Contains(c.pools, pools.Items[i].Name) {
				pools.Items[i].Spec.Limits = nil
			}
		}
	}
	return err
}

// trim keeps as many of an outline's NodeClaims as the limits allow, preferring those with pods that core's own result
// placed. The pods of the dropped NodeClaims keep the errors that core gave them.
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

// relyOn reports whether the placement of any of pods depends on one of others being placed too. For instance, if the
// pods in one zone get no node, a topology spread lets hardly any run in the other zones.
func (s *search) relyOn(pods, others []*corev1.Pod) bool {
	terms := lo.UniqBy(lo.FlatMap(pods, func(pod *corev1.Pod, _ int) []term { return termsOf(pod, s.IgnorePreferences) }), func(t term) string { return t.id })
	return slices.ContainsFunc(terms, func(t term) bool {
		return (t.kind == affinity || (t.kind == spread && !t.perNode())) && slices.ContainsFunc(others, t.selects)
	})
}
