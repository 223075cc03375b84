// Package dryrun runs the controller's own scheduler and planner outside the controller, on a copy of a cluster that
// is held in memory. Nothing here changes the cluster or the account.
package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corev1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	corecloud "sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/preference"
)

// planningTime is longer than the controller's timeout, so that the result does not depend on the machine's speed.
const planningTime = 2 * time.Minute

type Config struct {
	Options *options.Options
	// Providers must have loaded the plans and prices.
	Providers *providers.Providers
	Clock     clock.Clock
}

// World is what the controller would hold in memory for a cluster. The planner's Kube, Cloud and Cluster are the objects,
// the cloud provider with any NodeOverlays applied, and core's view of the nodes.
type World struct {
	*packing.Planner
	Objects *memclient.Client
	// Provisioner is core's, and publishes no events.
	Provisioner *provisioning.Provisioner

	placeholders *virtualpods.Cache
}

// New reads the nodes and pods among the objects. The World and all of core's code must be called with the context returned.
func New(ctx context.Context, objects *memclient.Client, config Config) (context.Context, *World, error) {
	ctx = config.Context(ctx)
	cloud, err := config.cloud(ctx, objects)
	if err != nil {
		return nil, nil, err
	}
	planner := packing.Config{
		Kube: objects, Cloud: cloud, Cluster: state.NewCluster(config.Clock, objects, cloud), Clock: config.Clock,
		InstanceTypes: config.Providers.InstanceTypes, ClusterCap: spend.ClusterCap(config.Options.MaxHourlyCost),
		NodeLimit: config.Options.PackingNodeLimit, SpreadNodes: config.Options.SoftSpreadNodes, Timeout: planningTime,
		History: history.New(config.Options.BillingHour),
	}
	planner.Starter, planner.Namespace = config.Starter(objects), config.Options.Namespace
	planner.Kube = planner.Starter.Planning(objects)
	w := &World{Planner: packing.NewPlanner(planner), Objects: objects}
	if err := w.sync(ctx); err != nil {
		return nil, nil, err
	}
	if config.Options.Core.FeatureGates.CapacityBuffer {
		w.placeholders, err = headroom.Placeholders(ctx, objects, config.Clock)
	}
	w.Provisioner = w.ProvisionerFor(w.Kube)
	return ctx, w, cmp.Or(err, w.placeHeadroom(ctx))
}

// Starter is nil unless the settings have new pods start before evictions.
func (c Config) Starter(objects *memclient.Client) *handover.Starter {
	if !c.Options.StartBeforeEvict {
		return nil
	}
	return &handover.Starter{Kube: objects, Clock: c.Clock}
}

// placeHeadroom works out which nodes keep room for CapacityBuffers, as the controller's latest round has.
func (w *World) placeHeadroom(ctx context.Context) error {
	if w.placeholders == nil || len(w.placeholders.GetAll(ctx)) == 0 {
		return nil
	}
	snapshot, err := w.Snapshot(ctx)
	if err != nil {
		return err
	}
	// Without a NodePool that is ready there is no plan, and no headroom.
	plan, _ := snapshot.Plan(ctx, packing.Request{
		Pods: w.placeholders.GetAll(ctx), Packing: packing.PackNone, Ignore: packing.Ignore{Caps: true},
	})
	w.KeepHeadroom(plan.Chosen.Results)
	return nil
}

// ProvisionerFor returns one like the World's that reads from kube.
func (w *World) ProvisionerFor(kube client.Client) *provisioning.Provisioner {
	return provisioning.NewProvisioner(w.ClientForCore(kube), NoEvents{}, w.Cloud, w.Cluster, w.Clock, nil, w.placeholders, nil)
}

// Validate returns why the controller would not even try to find a pod a node, or nil.
func (w *World) Validate(ctx context.Context, pod *corev1.Pod) error {
	return w.Provisioner.Validate(ctx, preference.AllowNodePools(pod))
}

// Context adds core's options, without the features that need one of its controllers to be running.
func (c Config) Context(ctx context.Context) context.Context {
	core := *c.Options.Core
	core.IgnoreDRARequests = true
	core.FeatureGates.NodeRepair = false
	core.FeatureGates.PredictionEnabled = false
	return coreoptions.ToContext(ctx, &core)
}

func (c Config) plainCloud(objects *memclient.Client) corecloud.CloudProvider {
	return cloudprovider.New(cloudprovider.Config{
		Kube: objects, InstanceTypes: c.Providers.InstanceTypes, Joins: c.Providers.Joins,
		ClusterZone: c.Options.ClusterZone, RepairToleration: c.Options.RepairToleration,
	})
}

// cloud returns the cloud provider as the scheduler sees it. It cannot launch or delete.
func (c Config) cloud(ctx context.Context, objects *memclient.Client) (corecloud.CloudProvider, error) {
	if !c.Options.Core.FeatureGates.NodeOverlay {
		return c.plainCloud(objects), nil
	}
	store, err := Overlays(ctx, objects, c)
	if err != nil {
		return nil, err
	}
	return overlay.Decorate(c.plainCloud(objects), objects, store), nil
}

// Overlays returns a store of the cluster's NodeOverlays. It runs Karpenter core's NodeOverlay controller once, as
// nothing else can fill that store.
func Overlays(ctx context.Context, objects *memclient.Client, config Config) (*nodeoverlay.InstanceTypeStore, error) {
	if err := cmp.Or(objects.List(ctx, &corev1alpha1.NodeOverlayList{}), objects.List(ctx, &karpv1.NodePoolList{})); err != nil {
		return nil, err
	}
	cloud := config.plainCloud(objects)
	store := nodeoverlay.NewInstanceTypeStore()
	controller := nodeoverlay.NewController(config.Clock, objects, cloud, store, state.NewCluster(config.Clock, objects, cloud))
	// Both lists are loaded, so any error concerns a single NodePool, and the store returns one for that NodePool.
	_, _ = controller.Reconcile(ctx, reconcile.Request{})
	return store, nil
}

// sync fills Karpenter core's cluster state from the objects, as its informers would.
func (w *World) sync(ctx context.Context) error {
	claims, nodes, pods, sets := &karpv1.NodeClaimList{}, &corev1.NodeList{}, &corev1.PodList{}, &appsv1.DaemonSetList{}
	for _, list := range []client.ObjectList{claims, nodes, pods, sets} {
		if err := w.Objects.List(ctx, list); err != nil {
			return err
		}
	}
	for _, claim := range lo.ToSlicePtr(claims.Items) {
		if v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) {
			w.Cluster.UpdateNodeClaim(claim)
		}
	}
	for _, node := range lo.ToSlicePtr(nodes.Items) {
		if err := w.Cluster.UpdateNode(ctx, node); err != nil {
			return fmt.Errorf("reading Node %s, %w", node.Name, err)
		}
	}
	for _, pod := range lo.ToSlicePtr(pods.Items) {
		// A pod may outlive its Node.
		if err := client.IgnoreNotFound(w.Cluster.UpdatePod(ctx, pod)); err != nil {
			return fmt.Errorf("reading pod %s/%s, %w", pod.Namespace, pod.Name, err)
		}
	}
	for _, set := range lo.ToSlicePtr(sets.Items) {
		if err := w.Cluster.UpdateDaemonSet(ctx, set); err != nil {
			return err
		}
	}
	return nil
}

// NoEvents is a recorder that publishes nothing.
type NoEvents struct{}

func (NoEvents) Publish(...events.Event) {}
