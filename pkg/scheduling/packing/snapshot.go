package packing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/prediction"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
)

// Snapshot is all that a plan depends on, as it was at one moment. Any number of plans can be made from it, one at a time.
type Snapshot struct {
	clock    clock.Clock
	taken    time.Time
	settings *coreoptions.Options
	// spreadNodes is that of Planner.NodesForSpread.
	spreadNodes int
	objects     *memclient.Client
	nodes       state.StateNodes
	// cluster holds only what core's scheduler reads from core's cluster state. See copyClusterState.
	cluster *state.Cluster
	// devices and predictions are nil while core's settings turn them off.
	devices     *deviceallocation.Controller
	predictions *prediction.Store

	headroom Headroom
	// evacuating is true while pods of evacuated nodes have yet to move.
	evacuating bool

	market  *Market
	account quota.Account
	servers quota.Cluster
	// overQuota has what each offering would take that only a quota rules out.
	overQuota map[poolOffering]quota.Amounts
	// budgets is nil if there is no cap on spend.
	budgets *spend.Budgets
	// histories and fleets are by NodePool. A fleet is read when it is first needed.
	histories map[string]history.Pool
	fleets    map[string]*runningFleet
}

// Snapshot reads the cluster, the offerings, the quotas and the spend caps. It shares its objects with the cache, which
// replaces an object rather than change it.
func (p *Planner) Snapshot(ctx context.Context) (*Snapshot, error) {
	s := &Snapshot{clock: p.Clock, taken: p.Clock.Now(), settings: coreoptions.FromContext(ctx), spreadNodes: p.NodesForSpread(ctx)}
	// The nodes are read before the pods, so that a pod that is bound in between does not both take room and need a node.
	s.nodes = p.Cluster.DeepCopyNodes()
	slices.SortFunc(s.nodes, func(a, b *state.StateNode) int { return cmp.Compare(a.Name(), b.Name()) })
	s.headroom, s.evacuating = p.Headroom(), slices.ContainsFunc(s.nodes, hasPodsToMove)
	s.objects = memclient.Frozen(ctx, p.Kube, kindsToCopy(s.settings)...)
	var err error
	if s.market, err = p.readMarket(ctx, s.objects); err != nil {
		return nil, err
	}
	s.histories = lo.MapValues(s.market.pools, func(_ *pool, name string) history.Pool { return p.History.Pool(name) })
	s.fleets = map[string]*runningFleet{}
	if err := s.readQuotas(ctx, p); err != nil {
		return nil, err
	}
	if s.budgets, err = p.readBudgets(ctx); err != nil {
		return nil, fmt.Errorf("reading the caps on spend, %w", err)
	}
	if err := s.copyClusterState(ctx, p.Cluster); err != nil {
		return nil, fmt.Errorf("copying the cluster's state, %w", err)
	}
	if s.settings.FeatureGates.PredictionEnabled {
		s.predictions = p.Predictions
	}
	if !s.settings.IgnoreDRARequests {
		s.devices = deviceallocation.NewController(s.objects)
		if err := s.devices.Hydrate(ctx); err != nil {
			return nil, fmt.Errorf("reading the allocated devices, %w", err)
		}
	}
	return s, nil
}

// kindsToCopy lists what core's scheduler and the planner read under the given settings.
func kindsToCopy(settings *coreoptions.Options) []client.ObjectList {
	kinds := []client.ObjectList{
		&corev1.PodList{}, &corev1.NodeList{}, &corev1.NamespaceList{}, &appsv1.DaemonSetList{}, &policyv1.PodDisruptionBudgetList{},
		&corev1.PersistentVolumeClaimList{}, &corev1.PersistentVolumeList{}, &storagev1.StorageClassList{},
		&karpv1.NodePoolList{}, &karpv1.NodeClaimList{}, &v1alpha1.UpCloudNodeClassList{},
	}
	if config := settings.SchedulerConfig; config != nil && config.PodTopologySpread != nil {
		// A default spread selects the pods of the same Services and controller.
		kinds = append(kinds,
			&corev1.ServiceList{}, &corev1.ReplicationControllerList{}, &appsv1.ReplicaSetList{}, &appsv1.StatefulSetList{})
	}
	if !settings.IgnoreDRARequests {
		kinds = append(kinds, &resourcev1.ResourceSliceList{}, &resourcev1.DeviceClassList{},
			&resourcev1.ResourceClaimList{}, &resourcev1.ResourceClaimTemplateList{})
	}
	return kinds
}

// copyClusterState makes a cluster state with the three things that core's scheduler reads from one: the running pods
// that have required anti-affinity, the nodes that are being deleted, and a pod of each DaemonSet. A whole copy would
// take far longer.
func (s *Snapshot) copyClusterState(ctx context.Context, live *state.Cluster) error {
	pods, podsErr := memclient.All[corev1.Pod](ctx, s.objects)
	daemonSets, err := memclient.All[appsv1.DaemonSet](ctx, s.objects)
	if err := cmp.Or(podsErr, err); err != nil {
		return err
	}
	antiAffine := map[string][]*corev1.Pod{}
	for _, pod := range pods {
		if podutils.HasRequiredPodAntiAffinity(pod) && !podutils.IsTerminal(pod) {
			// Core would look up the volumes, which have no bearing on anti-affinity.
			bare := *pod
			bare.Spec.Volumes = nil
			antiAffine[pod.Spec.NodeName] = append(antiAffine[pod.Spec.NodeName], &bare)
		}
	}
	kube := memclient.Empty(s.objects)
	s.cluster = state.NewCluster(s.clock, kube, nil)
	for _, node := range s.nodes {
		if node.Node != nil && (len(antiAffine[node.Node.Name]) > 0 || node.MarkedForDeletion()) {
			if err := s.copyNode(ctx, node, antiAffine[node.Node.Name]); err != nil {
				return err
			}
		}
	}
	for _, set := range daemonSets {
		if pod := live.GetDaemonSetPod(set); pod != nil {
			if err := cmp.Or(kube.Add(ctx, pod), s.cluster.UpdateDaemonSet(ctx, set)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Snapshot) copyNode(ctx context.Context, node *state.StateNode, pods []*corev1.Pod) error {
	err := s.cluster.UpdateNode(ctx, node.Node)
	// Every cluster state sets this one gauge of core's, which must go on counting the real nodes.
	state.ClusterStateNodesCount.Set(float64(len(s.nodes)), nil)
	if node.MarkedForDeletion() {
		s.cluster.MarkForDeletion(node.Node.Spec.ProviderID)
	}
	for _, pod := range pods {
		// Core passes over a Node that lacks its labels, and then does not find it.
		err = cmp.Or(err, client.IgnoreNotFound(s.cluster.UpdatePod(ctx, pod)))
	}
	return err
}

// Market returns what the NodePools could buy when the snapshot was taken.
func (s *Snapshot) Market() *Market { return s.market }

// PodsToSchedule returns the pods of a provisioning round. Those are the given pending pods, as far as they were pending
// in the snapshot too, and the pods of the nodes that are being deleted. Since all come from one list, a pod and the one
// that replaces it after an eviction are never both among them. It leaves out those that wait for a sleeping NodePool.
func (s *Snapshot) PodsToSchedule(ctx context.Context, pending []*corev1.Pod, recorder events.Recorder) ([]*corev1.Pod, error) {
	pods, err := memclient.All[corev1.Pod](ctx, s.objects)
	if err != nil {
		return nil, err
	}
	// A finalizer can keep a deleted pod pending, but kube-scheduler will not place it.
	waits := func(pod *corev1.Pod, _ int) bool {
		return podutils.IsProvisionable(pod) && !podutils.IsTerminating(pod)
	}
	waiting := uids(lo.Filter(pods, waits))
	pending = lo.Filter(pending, func(pod *corev1.Pod, _ int) bool { return waiting.Has(pod.UID) || provisioning.IsVirtualPod(pod) })
	leaving, err := s.nodes.Deleting().CurrentlyReschedulablePods(ctx, s.objects, s.clock, recorder)
	if err != nil {
		return nil, fmt.Errorf("listing the pods of nodes that are being deleted, %w", err)
	}
	return lo.Filter(append(pending, leaving...), func(pod *corev1.Pod, _ int) bool { return s.market.WaitsFor(pod) == nil }), nil
}
