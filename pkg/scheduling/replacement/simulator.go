package replacement

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// simulator holds the client and the Provisioner with which core's disruption methods simulate scheduling.
type simulator struct {
	Config
	kube    *simulatedClient
	current *provisioning.Provisioner
}

func newSimulator(config Config) *simulator {
	kube := &simulatedClient{Client: config.Planner.Kube}
	return &simulator{Config: config, kube: kube, current: config.ProvisionerFor(kube)}
}

// refresh must be called before core simulates, and again after any wait.
func (s *simulator) refresh() {
	*s.kube = simulatedClient{Client: s.Planner.Kube}
	if s.Planner.Ledger != nil {
		s.kube.waiting = sets.KeySet(s.Planner.Ledger.WaitingPods())
	}
}

// simulatedClient hides the pods that wait at a spend cap. Core sizes every replacement for all pending pods too, so it
// would find none that is cheaper or that the cap allows.
type simulatedClient struct {
	client.Client
	waiting sets.Set[types.UID]
}

func (c *simulatedClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pods, isPods := list.(*corev1.PodList); isPods {
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && c.waiting.Has(pod.UID) })
	}
	return err
}

// clusterView is a snapshot, with the pods that need a place whichever nodes are removed.
type clusterView struct {
	*packing.Snapshot
	pods []*corev1.Pod
}

func (s *simulator) look(ctx context.Context) (clusterView, error) {
	s.refresh()
	pending, err := s.current.GetPendingPods(ctx)
	if err != nil {
		return clusterView{}, err
	}
	snapshot, err := s.Planner.Snapshot(ctx)
	if err != nil {
		return clusterView{}, err
	}
	pods, err := snapshot.PodsToSchedule(ctx, pending, s.Recorder)
	return clusterView{Snapshot: snapshot, pods: pods}, err
}

// classOf returns an empty class if the NodePool's is gone.
func (s *simulator) classOf(ctx context.Context, pool *karpv1.NodePool) *v1alpha1.UpCloudNodeClass {
	class := &v1alpha1.UpCloudNodeClass{}
	_ = s.Planner.Kube.Get(ctx, client.ObjectKey{Name: v1alpha1.ClassNameOf(pool)}, class, client.UnsafeDisableDeepCopy)
	return class
}

// movesApply leaves to core the nodes that the planner has no price for, such as those of a NodePool that cannot buy.
func (s *simulator) movesApply(ctx context.Context, candidate *disruption.Candidate) bool {
	return candidate.Price > 0 && packing.IsActive(candidate.NodePool) &&
		packing.MovesApply(s.classOf(ctx, candidate.NodePool), candidate.NodeClaim)
}
