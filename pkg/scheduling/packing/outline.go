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
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
)

// Schedule returns what core's scheduler does with the pods. It logs, publishes and nominates nothing, and it changes
// the nodes, which must be copies.
func (p *Planner) Schedule(ctx context.Context, pods []*corev1.Pod, nodes []*state.StateNode, options ...scheduler.Options) (scheduler.Results, error) {
	return p.schedule(ctx, p.Kube, pods, nodes, options)
}

func (p *Planner) schedule(ctx context.Context, kube client.Client, pods []*corev1.Pod, nodes []*state.StateNode, options []scheduler.Options) (scheduler.Results, error) {
	ctx = log.IntoContext(ctx, logging.NopLogger)
	moving := sets.New(lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (types.UID, bool) { return pod.UID, pod.Spec.NodeName != "" })...)
	provisioner := provisioning.NewProvisioner(kube, silent{}, p.Cloud, p.Cluster, p.Clock, p.Devices, nil, nil)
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
	if misled := s.misledPools(); len(misled) > 0 {
		var err error
		if outlines, err = s.outlinesWithoutLimits(ctx, pods, misled); err != nil {
			return nil, err
		}
	}
	if !spared {
		return append(outlines, s.core.Results), nil
	}
	limited, err := s.schedule(ctx, s.Kube, copies(pods), nodesBefore(s.core.Results), s.Options)
	return append(outlines, limited), err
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
