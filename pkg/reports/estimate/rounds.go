package estimate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// maxRounds limits the provisioning rounds, for a long chain of pods that each have an affinity to the one before.
const maxRounds = 50

// buyer simulates the controller's provisioning rounds. One round is not always enough: a pod with affinity waits until
// the other pod's zone is known, and near a NodePool's limits Karpenter core buys only some of the nodes in each round.
type buyer struct {
	*dryrun.World
	bought []packing.Server
	// podsOn counts the pods that were placed on each node, by its name. loads has those of the new nodes.
	podsOn map[string]int
	loads  map[string]bill.Load
	// unplaced holds the scheduler's reason for each pod that has no node.
	unplaced map[types.UID]error
	// unplacedHeadroom counts the placeholders that have none, which are no part of podsOn and unplaced.
	unplacedHeadroom int
	hours            map[string]timetable.Timetable
}

// nodeName names the node of an entry of buyer.bought.
func nodeName(index int) string { return fmt.Sprintf("estimated-%05d", index) }

// buy simulates buying nodes for the pods that always run. It fills in the request's pods and budget for each round.
func (e *estimator) buy(ctx context.Context, request packing.Request) (*buyer, error) {
	return e.buyPods(ctx, slices.Concat(e.always(), e.placeholders), request, 1)
}

// buyPods has the pods arrive in some batches, each with the same mix.
func (e *estimator) buyPods(ctx context.Context, pods []*corev1.Pod, request packing.Request, batches int) (*buyer, error) {
	ctx, world, err := dryrun.New(ctx, memclient.Of(e.objects), e.Config.Config)
	if err != nil {
		return nil, err
	}
	b := &buyer{World: world, podsOn: map[string]int{}, loads: map[string]bill.Load{}, unplaced: map[types.UID]error{}, hours: e.poolHours}
	request.Budget, request.Workers = packing.Budget{Search: world.Timeout}, 1
	for _, pod := range pods {
		b.unplaced[pod.UID] = world.Validate(ctx, pod)
		if b.unplaced[pod.UID] == nil {
			request.Pods = append(request.Pods, pod)
		}
	}
	all := request.Pods
	for batch := range batches - 1 {
		request.Pods = lo.Filter(all, func(_ *corev1.Pod, i int) bool { return i%batches == batch })
		if err := b.round(ctx, request); err != nil {
			return nil, err
		}
	}
	request.Pods = lo.Filter(all, func(pod *corev1.Pod, _ int) bool { return lo.HasKey(b.unplaced, pod.UID) })
	for round := 0; len(request.Pods) > 0 && round < maxRounds; round++ {
		before := len(b.unplaced)
		if err := b.round(ctx, request); err != nil {
			return nil, err
		}
		if len(b.unplaced) == before {
			break
		}
		request.Pods = lo.Filter(request.Pods, func(pod *corev1.Pod, _ int) bool { return lo.HasKey(b.unplaced, pod.UID) })
	}
	for _, pod := range e.placeholders {
		if lo.HasKey(b.unplaced, pod.UID) {
			b.unplacedHeadroom++
			delete(b.unplaced, pod.UID)
		}
	}
	return b, nil
}

func (b *buyer) round(ctx context.Context, request packing.Request) error {
	snapshot, err := b.Snapshot(ctx)
	if err != nil {
		return err
	}
	plan, err := snapshot.Plan(ctx, request)
	if errors.Is(err, provisioning.ErrNodePoolsNotFound) {
		return errors.New("each NodePool has spec.replicas, so none buys nodes for pods; add one without")
	}
	if err != nil {
		return err
	}
	b.Observe(ctx, plan)
	results := plan.Chosen
	for pod, reason := range results.PodErrors {
		b.unplaced[pod.UID] = reason
	}
	for _, node := range results.ExistingNodes {
		if err := b.bind(ctx, node.Name(), node.Pods); err != nil {
			return err
		}
	}
	for _, claim := range results.NewNodeClaims {
		server, possible := snapshot.Market().Server(claim)
		if !possible {
			return fmt.Errorf("NodePool %q has no price for a node that it was to buy", claim.NodePoolName)
		}
		name := nodeName(len(b.bought))
		b.bought = append(b.bought, server)
		b.loads[name] = emptyLoad(server, claim)
		if err := cmp.Or(b.join(ctx, name, server, claim.ToNodeClaim()), b.bind(ctx, name, claim.Pods)); err != nil {
			return err
		}
	}
	return nil
}

// These stand for a namespace in a node's shares.
const (
	daemonShare   = "(DaemonSets)"
	headroomShare = "(headroom)"
)

// emptyLoad has one pod with what a NodeClaim requests beyond its own pods, which is for DaemonSets.
func emptyLoad(server packing.Server, claim *scheduler.NodeClaim) bill.Load {
	load := bill.Load{Allocatable: server.InstanceType.Allocatable(), HasGPUs: server.Shape.Plan.GPUs > 0}
	rest := resources.Subtract(claim.Spec.Resources.Requests, resources.RequestsForPods(claim.Pods...))
	if rest.Cpu().Sign() > 0 || rest.Memory().Sign() > 0 {
		load.Pods = []*corev1.Pod{{
			ObjectMeta: metav1.ObjectMeta{Namespace: daemonShare},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: rest}}}},
		}}
	}
	return load
}

func groupOf(pod *corev1.Pod) string {
	if provisioning.IsVirtualPod(pod) {
		return headroomShare
	}
	return pod.Namespace
}

// join adds the NodeClaim and the Node that a planned server becomes.
func (b *buyer) join(ctx context.Context, name string, bought packing.Server, claim *karpv1.NodeClaim) error {
	claim.Name, claim.UID = name, types.UID(name)
	node := dryrun.Launch(claim, bought, b.InstanceTypes)
	claim.Status.NodeName = name
	if err := b.Objects.Add(ctx, claim, node); err != nil {
		return err
	}
	b.Cluster.UpdateNodeClaim(claim)
	return b.Cluster.UpdateNode(ctx, node)
}

func (b *buyer) bind(ctx context.Context, node string, pods []*corev1.Pod) error {
	b.podsOn[node] += len(pods) - lo.CountBy(pods, provisioning.IsVirtualPod)
	load := b.loads[node]
	load.Pods = append(load.Pods, pods...)
	b.loads[node] = load
	for _, pod := range pods {
		delete(b.unplaced, pod.UID)
		pod.Spec.NodeName = node
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
		if err := errors.Join(b.Objects.Add(ctx, pod), b.Cluster.UpdatePod(ctx, pod)); err != nil {
			return err
		}
	}
	return nil
}

func (b *buyer) fleet() Fleet {
	nodes := lo.Map(b.bought, func(node packing.Server, i int) Node {
		shape := &node.Shape
		pods := b.podsOn[nodeName(i)]
		cost := bill.CostOfServer(node).During(b.hours[node.Pool]).Rounded()
		return Node{
			NodePool: node.Pool, Plan: shape.Plan.Name, Zone: shape.Zone, DiskGB: shape.DiskGB, Pods: pods, Cost: cost,
			Namespaces: b.loads[nodeName(i)].Divide(groupOf).Shares,
		}
	})
	slices.SortStableFunc(nodes, func(a, b Node) int {
		return cmp.Or(cmp.Compare(a.NodePool, b.NodePool), cmp.Compare(b.Hourly, a.Hourly),
			cmp.Compare(a.Plan, b.Plan), cmp.Compare(a.Zone, b.Zone))
	})
	placed := lo.Sum(lo.Values(b.podsOn))
	return Fleet{Cost: Total(nodes).Rounded(), Pods: placed, UnplacedPods: len(b.unplaced), Nodes: nodes}
}
