package packing

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

const (
	// surgePatience is the longest that a pod waits for its rolling update to free room. It is half of a boot.
	surgePatience = time.Minute
	// usualSurge is a Deployment's default maxSurge.
	usualSurge = 0.25
)

// rollouts has the pods that have a node, by their Deployment.
type rollouts map[string][]*corev1.Pod

func rolloutsOf(pods []*corev1.Pod) rollouts {
	byDeployment := lo.GroupBy(lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return podutils.IsScheduled(pod) && !podutils.IsTerminal(pod)
	}), deploymentOf)
	delete(byDeployment, "")
	return byDeployment
}

func revisionOf(pod *corev1.Pod) string { return pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] }

// deploymentOf is empty for a pod that has none.
func deploymentOf(pod *corev1.Pod) string {
	if name, hashed := strings.CutSuffix(pod.GenerateName, "-"+revisionOf(pod)+"-"); hashed {
		return pod.Namespace + "/" + name
	}
	return ""
}

// predecessors returns the pods of another revision that are at least as large as a pod.
func (r rollouts) predecessors(pod *corev1.Pod) []*corev1.Pod {
	return lo.Filter(r[deploymentOf(pod)], func(other *corev1.Pod, _ int) bool {
		return revisionOf(other) != revisionOf(pod) && resources.Fits(resources.RequestsForPods(pod), resources.RequestsForPods(other))
	})
}

// freesRoom reports whether a pod's rolling update goes on without it: an old pod is ending, or will once a new one is ready.
func (r rollouts) freesRoom(pod *corev1.Pod) bool {
	old := r.predecessors(pod)
	starting := slices.ContainsFunc(r[deploymentOf(pod)], func(other *corev1.Pod) bool {
		return revisionOf(other) == revisionOf(pod) && !slices.ContainsFunc(other.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
	})
	return slices.ContainsFunc(old, podutils.IsTerminating) || (len(old) > 0 && starting)
}

// Surge returns those of some pods that need no server yet, because their rolling update is about to free room for them.
func (s *Snapshot) Surge(ctx context.Context, pods []*corev1.Pod) ([]*corev1.Pod, error) {
	stored, err := memclient.All[corev1.Pod](ctx, s.objects)
	packed := nodeNames(lo.Filter(s.nodes, func(node *state.StateNode, _ int) bool {
		pool := s.market.pools[node.Labels()[karpv1.NodePoolLabelKey]]
		return pool != nil && pool.class.Spec.Packing.Cheapest() && !node.MarkedForDeletion()
	}))
	running := rolloutsOf(lo.Filter(stored, func(pod *corev1.Pod, _ int) bool { return packed.Has(pod.Spec.NodeName) }))
	byOwner := map[types.UID]bool{}
	return lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		if !lo.HasKey(byOwner, ownerOf(pod)) {
			byOwner[ownerOf(pod)] = running.freesRoom(pod)
		}
		return byOwner[ownerOf(pod)] && !podutils.IsScheduled(pod) && s.taken.Sub(pod.CreationTimestamp.Time) < surgePatience
	}), err
}

// updatedSince reports whether all pods of some Deployment are younger than a time, and at least as large as a size.
func (r rollouts) updatedSince(since time.Time, size history.Load) bool {
	return lo.SomeBy(lo.Values(r), func(pods []*corev1.Pod) bool {
		return lo.EveryBy(pods, func(pod *corev1.Pod) bool { return pod.CreationTimestamp.After(since) }) && size.Fits(loadOf(pods[:1]))
	})
}
