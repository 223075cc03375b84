// Package bill says where a cluster's money goes.
package bill

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/drift"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// State is the stage of a server's life. A server is billed in all of them.
type State string

const (
	Booting  State = "Booting"
	Running  State = "Running"
	Deleting State = "Deleting"
)

// Node is a launched NodeClaim.
type Node struct {
	// Name is the Node's name, or the NodeClaim's until a Node has joined.
	Name  string `json:"name"`
	Claim string `json:"nodeClaim"`
	Pool  string `json:"nodePool"`
	Plan  string `json:"plan"`
	Zone  string `json:"zone"`
	State State  `json:"state"`
	Pods  int    `json:"pods"`
	// Charge is zero if no price is known in the bill's currency.
	Charge
	// Namespaces has the share of the node that each requests, the largest first.
	Namespaces []Share `json:"namespaces"`
	// CPUShare and MemoryShare are how much of each its pods request.
	CPUShare    float64   `json:"cpuShare"`
	MemoryShare float64   `json:"memoryShare"`
	PaidUntil   time.Time `json:"paidUntil,omitzero"`
	// Drift is empty unless the node is to be replaced for that. Leaving is true once its disruption has begun.
	Drift   string `json:"drift,omitempty"`
	Leaving bool   `json:"leaving,omitempty"`

	// load is what runs on it. Its pods share their contents with the cache.
	load       Load
	providerID string
	// listed is the cost by the price list that the planner uses, which may be in another currency than Cost.
	listed Cost
}

func (n *Node) ProviderID() string { return n.providerID }

// Pool is the cost of one of our NodePools, or of a deleted one that NodeClaims still name. NodeClaims with no NodePool
// are counted under the empty name.
type Pool struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	Charge
	Cap
}

// Charge is the cost of some nodes, with the part of it that no pod requests.
type Charge struct {
	Cost
	Unrequested      Cost    `json:"-"`
	UnrequestedShare float64 `json:"unrequestedShare"`
}

func chargeFor(nodes []Node) Charge {
	cost := Sum(nodes, func(node Node) Cost { return node.Cost }).Rounded()
	unrequested := Sum(nodes, func(node Node) Cost { return node.Unrequested })
	return Charge{Cost: cost, Unrequested: unrequested, UnrequestedShare: unrequested.ShareOf(cost)}
}

// Cap is a limit on spend, if one is set.
type Cap struct {
	MaxHourlyCost *float64 `json:"maxHourlyCost,omitempty"`
	// CapError says why a cap that is set cannot be read.
	CapError string `json:"capError,omitempty"`
}

func CapOf(limit spend.Cap) Cap {
	switch {
	case limit.Err != nil:
		return Cap{CapError: limit.Err.Error()}
	case limit.Set:
		return Cap{MaxHourlyCost: &limit.Hourly}
	default:
		return Cap{}
	}
}

// Namespace is the part of our nodes' cost that the pods of one namespace, or of another group, request.
type Namespace struct {
	Name string
	Pods int
	Cost Cost
}

// Bill divides one total in three ways: by pool, by node, and into the namespaces and Unrequested.
type Bill struct {
	Currency           string
	Total, Unrequested Cost
	// Each list is sorted by cost, highest first.
	Pools      []Pool
	Nodes      []Node
	Namespaces []Namespace
	// OtherNodes are not ours, and are not counted.
	OtherNodes int
	// PodsWithoutRequests are on our nodes, and are charged nothing.
	PodsWithoutRequests int
}

// Source is what a bill is worked out from.
type Source struct {
	// Kube must be a cache or a memclient.Client, which can select pods by spec.nodeName.
	Kube          client.Reader
	InstanceTypes *instancetype.Provider
	// ListPrices is true if InstanceTypes has the built-in list, and not the account's prices. The prices that
	// NodeClaims record then take precedence.
	ListPrices bool
}

// Read works out the bill as it is now. It makes no call to UpCloud, and no deep copy of an object.
func Read(ctx context.Context, source Source) (*Bill, error) {
	classes, pools := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodePoolList{}
	claims, nodes := &karpv1.NodeClaimList{}, &corev1.NodeList{}
	for _, list := range []client.ObjectList{classes, pools, claims, nodes} {
		if err := source.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	classByName := lo.KeyBy(lo.ToSlicePtr(classes.Items), func(class *v1alpha1.UpCloudNodeClass) string { return class.Name })
	nodeByID := lo.KeyBy(lo.ToSlicePtr(nodes.Items), func(node *corev1.Node) string { return node.Spec.ProviderID })
	launched := lo.Filter(lo.ToSlicePtr(claims.Items), func(claim *karpv1.NodeClaim, _ int) bool {
		return v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) && claim.Status.ProviderID != ""
	})
	b := &Bill{Currency: source.currency(launched), OtherNodes: len(nodes.Items)}
	poolByName := lo.KeyBy(lo.ToSlicePtr(pools.Items), (*karpv1.NodePool).GetName)
	hours := lo.MapValues(poolByName, func(pool *karpv1.NodePool, _ string) timetable.Timetable { return timetable.Of(pool) })
	for _, claim := range launched {
		joined := nodeByID[claim.Status.ProviderID]
		node := describe(claim, joined)
		billed, listed := source.costs(claim, classByName[claim.Spec.NodeClassRef.Name], b.Currency)
		node.Cost = billed.During(hours[node.Pool]).Rounded()
		node.listed = listed
		node.Drift = drift.Describe(poolByName[node.Pool], claim)
		node.Unrequested = node.Cost
		if joined != nil {
			pods, err := podsOn(ctx, source.Kube, joined.Name)
			if err != nil {
				return nil, err
			}
			node.load = Load{Pods: pods, Allocatable: joined.Status.Allocatable, HasGPUs: hasGPUs(claim)}
			b.charge(&node)
			b.OtherNodes = max(b.OtherNodes-1, 0)
		}
		node.UnrequestedShare = node.Unrequested.ShareOf(node.Cost)
		b.Nodes = append(b.Nodes, node)
	}
	all := chargeFor(b.Nodes)
	b.Total, b.Unrequested = all.Cost, all.Unrequested
	b.Pools = byPool(pools.Items, b.Nodes)
	b.Namespaces = SumUp(b.Nodes, func(node Node) (Cost, []Share) { return node.Cost, node.Namespaces })
	slices.SortFunc(b.Pools, func(x, y Pool) int { return dearestFirst(x.Cost, y.Cost, x.Name, y.Name) })
	slices.SortFunc(b.Nodes, func(x, y Node) int { return dearestFirst(x.Cost, y.Cost, x.Name, y.Name) })
	return b, nil
}

func dearestFirst(x, y Cost, xName, yName string) int {
	return cmp.Or(cmp.Compare(RoundHourly(y.Hourly), RoundHourly(x.Hourly)), cmp.Compare(xName, yName))
}

// describe returns a NodeClaim's entry in the bill, without its cost. joined is nil for a server that has not joined.
func describe(claim *karpv1.NodeClaim, joined *corev1.Node) Node {
	node := Node{
		Name: claim.Name, Claim: claim.Name, Pool: claim.Labels[karpv1.NodePoolLabelKey], State: Booting,
		Plan: claim.Labels[corev1.LabelInstanceTypeStable], Zone: claim.Labels[corev1.LabelTopologyZone],
		providerID: claim.Status.ProviderID, Namespaces: []Share{},
		Leaving: !claim.DeletionTimestamp.IsZero() ||
			claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeDisruptionReason).IsTrue(),
	}
	if joined != nil {
		node.Name = joined.Name
		node.PaidUntil, _ = time.Parse(time.RFC3339, joined.Annotations[v1alpha1.AnnotationPaidUntil])
	}
	switch {
	case !claim.DeletionTimestamp.IsZero():
		node.State = Deleting
	case joined != nil && joined.Labels[karpv1.NodeInitializedLabelKey] == "true":
		node.State = Running
	}
	return node
}

func hasGPUs(claim *karpv1.NodeClaim) bool {
	// An earlier provider's NodeClaims may lack the label.
	labelled, _ := strconv.Atoi(claim.Labels[v1alpha1.LabelInstanceGPUCount])
	offered := claim.Status.Capacity[v1alpha1.ResourceNVIDIAGPU]
	return labelled > 0 || offered.Value() > 0
}

// podsOn returns pods that share their contents with the cache, so they must not be changed.
func podsOn(ctx context.Context, kube client.Reader, node string) ([]*corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the pods of Node %s, %w", node, err)
	}
	return lo.ToSlicePtr(pods.Items), nil
}

func (b *Bill) charge(node *Node) {
	parts := node.load.Divide(ByNamespace)
	node.Namespaces, node.CPUShare, node.MemoryShare = parts.Shares, parts.CPU, parts.Memory
	node.Pods = lo.SumBy(parts.Shares, func(share Share) int { return share.Pods })
	node.Unrequested = node.Times(parts.Unrequested)
	b.PodsWithoutRequests += parts.withoutRequests
}

// By divides what pods request between other groups than namespaces, the dearest first.
func (b *Bill) By(groupOf func(*corev1.Pod) string) []Namespace {
	return SumUp(b.Nodes, func(node Node) (Cost, []Share) { return node.Cost, node.load.Divide(groupOf).Shares })
}

// Worth returns a function that says what a pod's requests are charged on its node, even if the node has no room for them.
func (b *Bill) Worth() func(*corev1.Pod) Cost {
	nodes := lo.KeyBy(lo.ToSlicePtr(b.Nodes), func(node *Node) string { return node.Name })
	return func(pod *corev1.Pod) Cost {
		node := nodes[pod.Spec.NodeName]
		if node == nil {
			return Cost{}
		}
		return node.Times(node.load.share(requestsOf(pod), amounts{}))
	}
}

// ByBuffer returns the part of the cost that the placeholders of each CapacityBuffer would be charged, as pods are.
func (b *Bill) ByBuffer(ctx context.Context, kube client.Reader, placeholders packing.Headroom) (map[string]Namespace, error) {
	buffers := map[string]Namespace{}
	for _, node := range b.Nodes {
		joined := &corev1.Node{}
		if len(placeholders[node.providerID]) == 0 {
			continue
		}
		// A node that has not joined has no room to divide yet.
		if err := kube.Get(ctx, client.ObjectKey{Name: node.Name}, joined); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		for key, pods := range lo.GroupBy(placeholders[node.providerID], headroom.BufferOf) {
			gpus := joined.Status.Allocatable[v1alpha1.ResourceNVIDIAGPU]
			share := 1 - Load{Pods: pods, Allocatable: joined.Status.Allocatable, HasGPUs: !gpus.IsZero()}.Divide(ByNamespace).Unrequested
			before := buffers[key.String()]
			buffers[key.String()] = Namespace{Pods: before.Pods + len(pods), Cost: before.Cost.Plus(node.Times(share))}
		}
	}
	return buffers, nil
}

func byPool(stored []karpv1.NodePool, nodes []Node) []Pool {
	pools := map[string]Pool{}
	for _, pool := range lo.ToSlicePtr(stored) {
		if v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
			pools[pool.Name] = Pool{Name: pool.Name, Cap: CapOf(spend.PoolCap(pool))}
		}
	}
	for name, own := range lo.GroupBy(nodes, func(node Node) string { return node.Pool }) {
		pools[name] = Pool{Name: name, Nodes: len(own), Charge: chargeFor(own), Cap: pools[name].Cap}
	}
	return lo.Values(pools)
}
