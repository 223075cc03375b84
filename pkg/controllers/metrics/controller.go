// Package metrics publishes what the controller already knows of the catalogue, the account and the cluster. It makes
// no call to UpCloud.
package metrics

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
)

const interval = 10 * time.Second

// Controller keeps the gauges current, and times launches.
type Controller struct {
	kube          client.Reader
	instanceTypes *instancetype.Provider
}

// NewController returns a Controller.
func NewController(kube client.Reader, instanceTypes *instancetype.Provider) *Controller {
	return &Controller{kube: kube, instanceTypes: instanceTypes}
}

// Name identifies the controller in logs and metrics.
func (*Controller) Name() string { return "metrics.upcloud" }

// Reconcile replaces every gauge.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	classes, pools := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}
	for _, list := range []client.ObjectList{classes, pools} {
		if err := c.kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return reconciler.Result{}, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	publishConditions(classes.Items)
	c.publishPauses(pools.Items)
	c.publishOfferings(ctx, classes.Items)
	c.publishAccount()
	if err := c.publishCosts(ctx); err != nil {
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
		types, _ := c.instanceTypes.List(ctx, &classes[i], nil)
		for _, instanceType := range types {
			for _, offering := range instanceType.Offerings {
				labels := []string{classes[i].Name, instanceType.Name, offering.Zone(), offering.CapacityType()}
				available.AddBool(offering.Available, labels...)
				if price, priced := c.instanceTypes.Price(&classes[i], instanceType.Name, offering.Zone()); priced {
					prices.Add(price, labels...)
				}
			}
		}
	}
	metrics.OfferingPrice.Replace(prices)
	metrics.OfferingAvailable.Replace(available)
}

func (c *Controller) publishAccount() {
	account := c.instanceTypes.Quota.Account()
	var credits, limits, used metrics.Samples
	if account.Credits != nil {
		credits.Add(*account.Credits/100, c.instanceTypes.Currency())
	}
	for _, quota := range account.Quotas {
		limits.Add(float64(quota.Limit), quota.Resource.String())
		used.Add(float64(quota.Used), quota.Resource.String())
	}
	metrics.Credits.Replace(credits)
	metrics.QuotaLimit.Replace(limits)
	metrics.QuotaUsed.Replace(used)
}

// Register adds the controller to a manager.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named(c.Name()).
		WatchesRawSource(singleton.Source()).
		Watches(&karpv1.NodeClaim{}, handler.Funcs{UpdateFunc: timeLaunch}).
		Complete(singleton.AsReconciler(c))
}
