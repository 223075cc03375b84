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

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// planningTime is longer than the controller's timeout, so that the result does not depend on the machine's speed.
const planningTime = 2 * time.Minute

// Config sets up a World.
type Config struct {
	Options *options.Options
	// Providers must have loaded the plans and prices.
	Providers *providers.Providers
	Clock     clock.Clock
}

// World is what the controller would hold in memory for a snapshot. The planner's Kube, Cloud and Cluster are the
// snapshot, the cloud provider with any NodeOverlays applied, and core's view of the nodes.
type World struct {
	*packing.Planner
	Objects *memclient.Client
	// Provisioner is core's, and publishes no events.
	Provisioner *provisioning.Provisioner
}

// New reads the snapshot's nodes and pods. The World and all of core's code must be called with the context returned.
func New(ctx context.Context, snapshot *memclient.Client, config Config) (context.Context, *World, error) {
	ctx = config.Context(ctx)
	cloud, err := config.cloud(ctx, snapshot)
	if err != nil {
		return nil, nil, err
	}
	planner := PlannerConfig(config.Providers, config.Options, snapshot, config.Clock)
	planner.Cloud, planner.Cluster, planner.Timeout = cloud, state.NewCluster(config.Clock, snapshot, cloud), planningTime
	w := &World{
		Planner: packing.NewPlanner(planner), Objects: snapshot,
		Provisioner: provisioning.NewProvisioner(snapshot, NoEvents{}, cloud, planner.Cluster, config.Clock, nil, nil, nil),
	}
	return ctx, w, w.sync(ctx)
}

// Context adds core's options, without the features that need one of its controllers to be running.
func (c Config) Context(ctx context.Context) context.Context {
	core := *c.Options.Core
	core.IgnoreDRARequests, core.FeatureGates.CapacityBuffer, core.FeatureGates.NodeRepair = true, false, false
	core.FeatureGates.PredictionEnabled = false
	return coreoptions.ToContext(ctx, &core)
}

func (c Config) plainCloud(snapshot *memclient.Client) corecloud.CloudProvider {
	return cloudprovider.New(cloudprovider.Config{
		Kube: snapshot, InstanceTypes: c.Providers.InstanceTypes, ClusterZone: c.Options.ClusterZone, RepairToleration: c.Options.RepairToleration,
	})
}

// cloud returns the cloud provider as the scheduler sees it. It cannot launch or delete.
func (c Config) cloud(ctx context.Context, snapshot *memclient.Client) (corecloud.CloudProvider, error) {
	if !c.Options.Core.FeatureGates.NodeOverlay {
		return c.plainCloud(snapshot), nil
	}
	store, err := Overlays(ctx, snapshot, c)
	if err != nil {
		return nil, err
	}
	return overlay.Decorate(c.plainCloud(snapshot), snapshot, store), nil
}

// Overlays returns a store of the snapshot's NodeOverlays. It runs Karpenter core's NodeOverlay controller once, as
// nothing else can fill that store.
func Overlays(ctx context.Context, snapshot *memclient.Client, config Config) (*nodeoverlay.InstanceTypeStore, error) {
	if err := cmp.Or(snapshot.List(ctx, &corev1alpha1.NodeOverlayList{}), snapshot.List(ctx, &karpv1.NodePoolList{})); err != nil {
		return nil, err
	}
	cloud, store := config.plainCloud(snapshot), nodeoverlay.NewInstanceTypeStore()
	// Both lists are loaded, so any error concerns a single NodePool, and the store returns one for that NodePool.
	_, _ = nodeoverlay.NewController(config.Clock, snapshot, cloud, store, state.NewCluster(config.Clock, snapshot, cloud)).Reconcile(ctx, reconcile.Request{})
	return store, nil
}

// sync fills Karpenter core's cluster state from the snapshot, as its informers would.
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

// Publish drops the events.
func (NoEvents) Publish(...events.Event) {}
