package why

import (
	"context"
	"errors"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// trial asks core's scheduler whether one NodePool would buy a node for a pod.
type trial struct {
	*inquiry
	pool  *karpv1.NodePool
	class *v1alpha1.UpCloudNodeClass
	// nodes are copies of the cluster's nodes with no allocatable resources, so that the pod needs a new one. They
	// still count for limits, and their pods for spread and affinity.
	nodes state.StateNodes
	// plans are all of the class's instance types, with their real availability.
	plans []*cloudprovider.InstanceType
	// failure is the first error that was not a refusal of the pod. Every later attempt returns it.
	failure error
}

// realism says which constraints an attempt applies. Each level adds one: DaemonSets, then the offerings' availability,
// then the NodePool's limits.
type realism int

const (
	withoutDaemonSets realism = iota
	ideal
	withAvailability
	withLimits
)

// fullNodes returns copies of the active nodes, apart from the named one, with their allocatable resources removed so
// that no pod fits.
func (q *inquiry) fullNodes(without string) state.StateNodes {
	return lo.Filter(q.World.Cluster.DeepCopyNodes().Active(), func(node *state.StateNode, _ int) bool {
		packing.MakeFull(node)
		return node.Name() != without
	})
}

// attempt returns the NodeClaim that core would create, or its refusal.
func (t *trial) attempt(ctx context.Context, pod *corev1.Pod, level realism) (*scheduler.NodeClaim, error) {
	if t.failure != nil {
		return nil, t.failure
	}
	config := t.World.Config
	config.Cloud = onePool{CloudProvider: config.Cloud, name: t.pool.Name, ideal: level <= ideal}
	if level < withLimits {
		config.Kube = packing.WithoutLimits(config.Kube, lo.Map(t.pools, func(pool *karpv1.NodePool, _ int) string { return pool.Name })...)
	}
	if level == withoutDaemonSets {
		config.Kube = noDaemonSets{config.Kube}
	}
	pod = pod.DeepCopy()
	pod.Spec.NodeName = ""
	results, err := packing.NewPlanner(config).Schedule(ctx, []*corev1.Pod{pod}, t.nodes)
	if t.failure = err; err != nil {
		return nil, err
	}
	if len(results.NewNodeClaims) == 0 {
		return nil, lo.FirstOr(lo.Values(results.PodErrors), errors.New("its volumes cannot be read"))
	}
	return results.NewNodeClaims[0], nil
}

// onePool is a cloud provider that marks the offerings of all other NodePools unavailable. It still returns them, as
// their zones count for topology spread.
type onePool struct {
	cloudprovider.CloudProvider
	name string
	// ideal makes all of the one NodePool's offerings available.
	ideal bool
}

func (c onePool) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	types, err := c.CloudProvider.GetInstanceTypes(ctx, pool)
	if pool.Name == c.name && !c.ideal {
		return types, err
	}
	return lo.Map(types, func(t *cloudprovider.InstanceType, _ int) *cloudprovider.InstanceType {
		return &cloudprovider.InstanceType{
			Name: t.Name, Requirements: t.Requirements, Capacity: t.Capacity, Overhead: t.Overhead, VolumeAttachmentLimits: t.VolumeAttachmentLimits,
			Offerings: lo.Map(t.Offerings, func(offering *cloudprovider.Offering, _ int) *cloudprovider.Offering {
				changed := *offering
				changed.Available = pool.Name == c.name
				return &changed
			}),
		}
	}), err
}

type noDaemonSets struct{ client.Client }

func (c noDaemonSets) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if _, daemons := list.(*appsv1.DaemonSetList); daemons {
		return nil
	}
	return c.Client.List(ctx, list, options...)
}
