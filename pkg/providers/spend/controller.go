package spend

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

const (
	// interval is short because a pass reads only memory.
	interval = 2 * time.Second
	// creditPatience is how long the credit of a server that is gone waits for one of its pods to be created again.
	creditPatience = time.Minute
)

// Controller expires the Ledger's credits, saves them on the NodePools, and publishes events and metrics about the
// caps.
type Controller struct {
	ledger   *Ledger
	kube     client.Client
	recorder events.Recorder
}

// NewController returns a Controller.
func NewController(ledger *Ledger, kube client.Client, recorder events.Recorder) *Controller {
	return &Controller{ledger: ledger, kube: kube, recorder: recorder}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "spend" }

// Reconcile makes one pass.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	r, pending, err := c.review(ctx)
	if err != nil {
		return reconciler.Result{}, err
	}
	c.report(r, pending)
	// Returning the error would slow the reports down too.
	if err := c.ledger.save(ctx, c.kube); err != nil {
		log.FromContext(ctx).Error(err, "failed saving which servers await a replacement")
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

// review drops the credits that no pending pod needs, so that they neither reserve budget that other pods could use nor
// let later growth exceed a cap. It returns the budgets and the pending pods.
func (c *Controller) review(ctx context.Context) (*reading, []*corev1.Pod, error) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	r, err := l.read(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	now := l.config.Clock.Now()
	if !r.Capped() {
		maps.DeleteFunc(l.holds, func(_ types.UID, h *hold) bool { return !h.until.IsZero() && now.After(h.until) })
		return r, nil, nil
	}
	for _, each := range l.credits {
		if each.open() && each.node != "" {
			pods, err := c.podsOn(ctx, each.node)
			if err != nil {
				return nil, nil, err
			}
			// The pods of a server that is gone may be listed for a while yet.
			each.drain = each.drain.after(lo.Ternary(each.stage == gone, nil, pods), now)
		}
	}
	unbound, err := c.podsOn(ctx, "")
	if err != nil {
		return nil, nil, err
	}
	pending := lo.Filter(unbound, func(pod *corev1.Pod, _ int) bool { return podutils.IsProvisionable(pod) })
	maps.DeleteFunc(l.credits, func(_ string, each *credit) bool {
		if each.stage != gone || isStatic(r.pools[each.pool]) {
			return false
		}
		if slices.ContainsFunc(pending, each.displaced) {
			each.wantedAt = now
		}
		return now.Sub(lo.Latest(each.goneAt, each.wantedAt)) > creditPatience
	})
	return r, pending, nil
}

// podsOn returns the cache's own pods, which must not be changed.
func (c *Controller) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := c.kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pods, %w", err)
	}
	return lo.ToSlicePtr(pods.Items), nil
}

func (c *Controller) report(r *reading, pending []*corev1.Pod) {
	pods, static := c.ledger.waitingNow()
	refusals := lo.MapToSlice(static, func(_ string, refused refusal) *CapError { return refused.err })
	refusals = append(refusals, lo.Compact(lo.Map(pending, func(pod *corev1.Pod, _ int) *CapError { return pods[pod.UID] }))...)
	// holding has the caps that are refusing a purchase, by NodePool name, or by "" for the cluster's cap.
	holding := map[string]bool{}
	for _, refused := range lo.UniqBy(refusals, func(refused *CapError) [2]string { return [2]string{refused.Pool, refused.Budget.Pool} }) {
		holding[refused.Budget.Pool] = true
		if pool := r.pools[refused.Pool]; pool != nil {
			c.recorder.Publish(refused.Event(pool))
		}
	}
	var caps, reached, unreadable []metrics.Series
	for _, budget := range append(lo.Values(r.Pools), r.Cluster) {
		if !budget.Cap.Set {
			continue
		}
		labels, broken := []string{lo.Ternary(budget.Pool == "", "cluster", "nodepool"), budget.Pool}, budget.Cap.Err != nil
		if !broken {
			caps = append(caps, metrics.Series{Labels: []string{labels[0], labels[1], budget.Currency}, Value: budget.Cap.Hourly})
		}
		reached = append(reached, metrics.Series{Labels: labels, Value: lo.Ternary(holding[budget.Pool], 1.0, 0)})
		if pool := r.pools[budget.Pool]; pool != nil {
			unreadable = append(unreadable, metrics.Series{Labels: []string{budget.Pool}, Value: lo.Ternary(broken, 1.0, 0)})
			if broken {
				c.recorder.Publish((&CapError{Budget: budget}).Event(pool))
			}
		}
	}
	metrics.SpendCap.Replace(caps)
	metrics.SpendCapReached.Replace(reached)
	metrics.SpendCapUnreadable.Replace(unreadable)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Complete(singleton.AsReconciler(c))
}
