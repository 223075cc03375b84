// Package metrics publishes what the controller already knows of the catalogue, the account and the cluster. It makes
// no call to UpCloud.
package metrics

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

const interval = 10 * time.Second

// Controller keeps the gauges current, and times launches.
type Controller struct {
	Kube          client.Reader
	InstanceTypes *instancetype.Provider
}

// Reconcile replaces every gauge.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	classes, pools := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}
	for _, list := range []client.ObjectList{classes, pools} {
		if err := c.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconciler.Result{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	publishConditions(classes.Items)
	c.publishPauses(pools.Items)
	c.publishOfferings(ctx, classes.Items)
	c.publishAccount()
	if err := errors.Join(c.publishCosts(ctx), c.publishWaiting(ctx)); err != nil {
		return reconciler.Result{}, err
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func publishConditions(classes []v1alpha1.UpCloudNodeClass) {
	var conditions metrics.Samples
	for i := range classes {
		for _, condition := range classes[i].Status.Conditions {
			conditions.AddBool(condition.IsTrue(), classes[i].Name, condition.Type)
		}
	}
	metrics.NodeClassCondition.Replace(conditions)
}

func (c *Controller) publishOfferings(ctx context.Context, classes []v1alpha1.UpCloudNodeClass) {
	var prices, available metrics.Samples
	for i := range classes {
		// Before the catalogue has loaded there are no offerings, and the refresh controllers log why.
		types, _ := c.InstanceTypes.List(ctx, &classes[i], nil)
		for _, instanceType := range types {
			for _, offering := range instanceType.Offerings {
				labels := []string{classes[i].Name, instanceType.Name, offering.Zone(), offering.CapacityType()}
				available.AddBool(offering.Available, labels...)
				if price, priced := c.InstanceTypes.Price(&classes[i], instanceType.Name, offering.Zone()); priced {
					prices.Add(price, labels...)
				}
			}
		}
	}
	metrics.OfferingPrice.Replace(prices)
	metrics.OfferingAvailable.Replace(available)
}

func (c *Controller) publishPauses(pools []karpv1.NodePool) {
	blocks := c.InstanceTypes.Availability.Select(func(availability.Block) bool { return true })
	counts := lo.CountValuesBy(blocks, func(b availability.Block) [2]string { return [2]string{string(b.Extent()), string(b.Kind)} })
	var pauses metrics.Samples
	for labels, count := range counts {
		pauses.Add(float64(count), labels[:]...)
	}
	metrics.LaunchPauses.Replace(pauses)

	var paused metrics.Samples
	for i := range pools {
		if !v1alpha1.UsesNodeClass(&pools[i]) {
			continue
		}
		// The reasons that raise an alert are always exported, as 0 while they do not apply.
		reasons := map[string]float64{
			string(availability.KindNotJoining): 0, string(availability.KindUnused): 0, string(availability.KindSlicesMissing): 0,
		}
		if pause := pools[i].StatusConditions(status.WithObservedOnly()).Get(v1alpha1.ConditionLaunchesHealthy); pause.IsFalse() {
			reasons[pause.Reason] = 1
		}
		for reason, value := range reasons {
			paused.Add(value, pools[i].Name, reason)
		}
	}
	metrics.NodePoolPaused.Replace(paused)
}

func (c *Controller) publishWaiting(ctx context.Context) error {
	pods := &corev1.PodList{}
	if err := c.Kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": ""}, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing the pods with no node, %w", err)
	}
	var unschedulable, gated, others float64
	for _, pod := range lo.ToSlicePtr(pods.Items) {
		switch {
		case !podutils.IsActive(pod):
		case len(pod.Spec.SchedulingGates) > 0:
			gated++
		case podutils.FailedToSchedule(pod):
			unschedulable++
		default:
			others++
		}
	}
	var waiting metrics.Samples
	waiting.Add(unschedulable, "Unschedulable")
	waiting.Add(gated, "Gated")
	waiting.Add(others, "NotTried")
	metrics.WaitingPods.Replace(waiting)
	return nil
}

func (c *Controller) publishAccount() {
	account := c.InstanceTypes.Quota.Account()
	var credits, limits, used metrics.Samples
	if account.Credits != nil {
		credits.Add(*account.Credits/100, c.InstanceTypes.Currency())
	}
	for _, quota := range account.Quotas {
		limits.Add(float64(quota.Limit), quota.Resource.String())
		used.Add(float64(quota.Used), quota.Resource.String())
	}
	metrics.Credits.Replace(credits)
	metrics.QuotaLimit.Replace(limits)
	metrics.QuotaUsed.Replace(used)
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("metrics.upcloud").
		WatchesRawSource(singleton.Source()).
		Watches(&karpv1.NodeClaim{}, handler.Funcs{UpdateFunc: c.timeLaunch}).
		Complete(singleton.AsReconciler(c))
}
