// Package why explains why a pod waits and why a node stays.
//
// Every verdict comes from Karpenter core's scheduler, its disruption methods or the planner, run on a copy of the
// cluster. This package runs them repeatedly with one input changed at a time, and describes the change that made the
// difference.
package why

import (
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	nodepoolutils "sigs.k8s.io/karpenter/pkg/utils/nodepool"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Code names a kind of reason, for scripts. docs/reference/why.md lists them.
type Code string

// Reason is one cause, with what to do about it if anything can be done.
type Reason struct {
	Code    Code   `json:"reason"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

func because(code Code, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (r Reason) fixedBy(format string, args ...any) Reason {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// Config is the cluster and the account to explain. Pod and Node modify the World, so each call needs a new World, and
// the context that came with it.
type Config struct {
	World *dryrun.World
	// Client is nil if there are no credentials.
	Client *upcloud.Client
	// Departures are the nodes that the controller has recorded as gone.
	Departures []departure.Entry
}

// explainer holds the objects read for one call of Pod, Node or Pools.
type explainer struct {
	Config
	// pools are in the order in which core tries them.
	pools   []*karpv1.NodePool
	classes map[string]*v1alpha1.UpCloudNodeClass
	claims  []*karpv1.NodeClaim
	// pauses holds, by name, why the controller has paused a whole NodePool.
	pauses map[string]*status.Condition
	// shortage is what the latest call of round found, and may be nil.
	shortage *packing.Shortage
}

func (c Config) newExplainer(ctx context.Context) (*explainer, error) {
	pools, classes, claims := &karpv1.NodePoolList{}, &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	for _, list := range []client.ObjectList{pools, classes, claims} {
		if err := c.World.Objects.List(ctx, list); err != nil {
			return nil, err
		}
	}
	e := &explainer{
		Config: c, pools: lo.ToSlicePtr(pools.Items), pauses: map[string]*status.Condition{},
		classes: lo.KeyBy(lo.ToSlicePtr(classes.Items), func(class *v1alpha1.UpCloudNodeClass) string { return class.Name }),
		claims: lo.Filter(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim, _ int) bool {
			return v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef)
		}),
	}
	nodepoolutils.OrderByWeight(e.pools)
	for _, pool := range e.pools {
		if class := e.classes[v1alpha1.ClassNameOf(pool)]; class != nil {
			e.pauses[pool.Name] = c.World.InstanceTypes.Availability.LoadPool(class, pool)
		}
	}
	return e, nil
}

// condition returns the zero value for one that is not set.
func condition(object status.Object, name string) *status.Condition {
	return lo.CoalesceOrEmpty(object.StatusConditions(status.WithObservedOnly()).Get(name), &status.Condition{})
}

// round simulates one provisioning round for the pending pods, the pods of nodes being deleted or evacuated, and the extra pods.
func (e *explainer) round(ctx context.Context, extra ...*corev1.Pod) (scheduler.Results, error) {
	w := e.World
	snapshot, err := w.Snapshot(ctx)
	if err != nil {
		return scheduler.Results{}, err
	}
	pods, err := w.Provisioner.GetPendingPods(ctx)
	if err == nil {
		pods, err = snapshot.PodsToSchedule(ctx, pods, dryrun.NoEvents{})
	}
	if err != nil {
		return scheduler.Results{}, err
	}
	pods = lo.UniqBy(append(pods, extra...), func(pod *corev1.Pod) client.ObjectKey { return client.ObjectKeyFromObject(pod) })
	round, err := snapshot.Evacuate(ctx, packing.Request{Pods: pods, PodsWait: true, FreeLimits: true, Budget: w.Budget()}, w.Namespace)
	e.shortage = round.Plan.Shortage
	return round.Plan.Chosen.Results, ignoreNoPools(err)
}
