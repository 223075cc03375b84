package metrics

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// timeLaunch acts on the change itself, so that a new leader does not count the existing nodes again.
func (c *Controller) timeLaunch(ctx context.Context, update event.UpdateEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	before, wasClaim := update.ObjectOld.(*karpv1.NodeClaim)
	after, isClaim := update.ObjectNew.(*karpv1.NodeClaim)
	if !wasClaim || !isClaim || !v1alpha1.IsNodeClassRef(after.Spec.NodeClassRef) {
		return
	}
	was, is := before.StatusConditions(status.WithObservedOnly()), after.StatusConditions(status.WithObservedOnly())
	launched, ready := is.Get(karpv1.ConditionTypeLaunched), is.Get(karpv1.ConditionTypeInitialized)
	becameReady := ready.IsTrue() && !was.Get(karpv1.ConditionTypeInitialized).IsTrue()
	// A rebooted node is initialised a second time.
	rebooted := was.Get(karpv1.ConditionTypeRebooting) != nil
	if launched.IsTrue() && becameReady && !rebooted {
		metrics.LaunchToReady.Observe(ready.LastTransitionTime.Sub(launched.LastTransitionTime.Time).Seconds())
		c.timeWait(ctx, after)
	}
}

func (c *Controller) timeWait(ctx context.Context, claim *karpv1.NodeClaim) {
	record, _ := purchase.Of(claim)
	node := &corev1.Node{}
	if record.Since.IsZero() || c.Kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node) != nil {
		return
	}
	for _, stage := range purchase.Wait(record.Since, claim, node) {
		metrics.PodWait.WithLabelValues(stage.Name).Observe(stage.Seconds)
	}
}
