package spend

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

// podWait is how long the allowance of a server that is gone is kept for one of its pods to be created again.
const podWait = time.Minute

// Status is the state of the caps, for events and metrics.
type Status struct {
	*Budgets
	// NodePools are the cache's own, by name, and must not be changed.
	NodePools map[string]*karpv1.NodePool
	// Refusals has an entry for each pending pod and each static NodePool that a cap keeps from getting a node.
	Refusals []*CapError
}

// Review drops the allowances that no pending pod needs, so that they neither reserve budget that other pods could use nor
// let later growth exceed a cap. It must be called every few seconds. kube lists pods by spec.nodeName.
func (l *Ledger) Review(ctx context.Context, kube client.Reader) (Status, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, err := l.read(ctx, "")
	if err != nil {
		return Status{}, err
	}
	now := l.config.Clock.Now()
	if !s.Capped() {
		maps.DeleteFunc(l.launches, func(_ types.UID, launch *launch) bool { return launch.expired(now) })
		return l.status(s, nil), nil
	}
	if err := l.observeDrains(ctx, kube, now); err != nil {
		return Status{}, err
	}
	unbound, err := podsOn(ctx, kube, "")
	if err != nil {
		return Status{}, err
	}
	pending := lo.Filter(unbound, func(pod *corev1.Pod, _ int) bool { return podutils.IsProvisionable(pod) })
	for name, p := range l.deleted {
		if p.stage != gone || isStatic(s.pools[p.pool]) {
			continue
		}
		wants := func(pod *corev1.Pod) bool { return p.displaced(pod) && mayHaveRunIn(s.pools[p.pool], pod) }
		if slices.ContainsFunc(pending, wants) {
			p.wantedAt = now
		}
		if now.Sub(lo.Latest(p.goneAt, p.wantedAt)) > podWait {
			delete(l.deleted, name)
		}
	}
	return l.status(s, pending), nil
}

// mayHaveRunIn is false if a NodePool's taints or a pod's node selector keep the pod off the pool's nodes. The pool may be nil.
func mayHaveRunIn(pool *karpv1.NodePool, pod *corev1.Pod) bool {
	if pool == nil {
		return true
	}
	requirements := instancetype.PoolRequirements(pool)
	requirements.Add(scheduling.NewRequirement(karpv1.NodePoolLabelKey, corev1.NodeSelectorOpIn, pool.Name))
	selected := requirements.Intersects(scheduling.NewLabelRequirements(pod.Spec.NodeSelector)) == nil
	return selected && daemons.Tolerates(pod, pool.Spec.Template.Spec.Taints)
}

func (l *Ledger) observeDrains(ctx context.Context, kube client.Reader, now time.Time) error {
	for _, p := range l.deleted {
		if !p.awaitsReplacement() || p.node == "" {
			continue
		}
		// The pods of a server that is gone may be listed for a while yet.
		if p.stage == gone {
			p.drain = p.drain.after(nil, now)
			continue
		}
		pods, err := podsOn(ctx, kube, p.node)
		if err != nil {
			return err
		}
		p.drain = p.drain.after(pods, now)
	}
	return nil
}

func (l *Ledger) status(s *snapshot, pending []*corev1.Pod) Status {
	status := Status{Budgets: s.Budgets, NodePools: s.pools}
	maps.DeleteFunc(l.waitingPools, func(_ string, r refusal) bool { return l.config.Clock.Since(r.at) >= staticWait })
	for _, refused := range l.waitingPools {
		status.Refusals = append(status.Refusals, refused.err)
	}
	for _, pod := range pending {
		if refused := l.waitingPods[pod.UID]; refused != nil {
			status.Refusals = append(status.Refusals, refused)
		}
	}
	return status
}

// podsOn returns the cache's own pods, which must not be changed.
func podsOn(ctx context.Context, kube client.Reader, node string) ([]*corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pods, %w", err)
	}
	return lo.ToSlicePtr(pods.Items), nil
}
