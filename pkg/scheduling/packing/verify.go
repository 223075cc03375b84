package packing

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var errRejected = errors.New("core's scheduler does not accept the plan")

// draft is a node that core's scheduler has not checked yet.
type draft struct {
	pool    *pool
	daemons []scheduler.DaemonOverheadGroup
	plan    string
	pin     scheduling.Requirements
	pods    []*podInfo
	// batch is set if some nodes of the fleet are late: they take pods only after the others.
	batch string
	late  bool
}

// verify makes a NodeClaim of each draft by the steps of core's scheduler, which must accept every pod. The pods on
// existing nodes and on the kept NodeClaims count for spread and affinity.
func (s *search) verify(ctx context.Context, start scheduler.Results, kept []*scheduler.NodeClaim, drafts []draft) ([]*scheduler.NodeClaim, error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	topology, err := s.topology(ctx, start, kept)
	if err != nil {
		return nil, err
	}
	claims := lo.Map(drafts, func(d draft, _ int) *scheduler.NodeClaim { return d.open(topology) })
	infos, data, homes := map[types.UID]*podInfo{}, map[types.UID]*scheduler.PodData{}, map[types.UID]*scheduler.NodeClaim{}
	var pods []*corev1.Pod
	for i, d := range drafts {
		for _, pod := range d.pods {
			pods, infos[pod.UID], data[pod.UID], homes[pod.UID] = append(pods, pod.Pod), pod, &pod.data, claims[i]
		}
	}
	// In core's own order, a spread passes through the same counts as it did for the start.
	queue, refusals := scheduler.NewQueue(pods, data), map[types.UID]error{}
	for pod, more := queue.Pop(); more && ctx.Err() == nil; pod, more = queue.Pop() {
		info, claim := infos[pod.UID], homes[pod.UID]
		requirements, options, reserved, _, err := claim.CanAdd(ctx, pod, &info.data, info.volumes, false, nil)
		if err != nil {
			refusals[pod.UID] = err
			queue.Push(pod)
			continue
		}
		claim.Add(ctx, pod, &info.data, requirements, options, info.volumes, reserved, nil, nil)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if left := queue.List(); len(left) > 0 {
		return nil, fmt.Errorf("%w for pod %s/%s, %w", errRejected, left[0].Namespace, left[0].Name, refusals[left[0].UID])
	}
	for i, d := range drafts {
		if claims[i], err = d.finish(claims[i]); err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// open returns an empty NodeClaim for the draft. It leaves out the plans that are too small only for speed, as core
// would drop them anyway.
func (d *draft) open(topology *scheduler.Topology) *scheduler.NodeClaim {
	requests := resources.Merge(lo.Map(d.pods, func(pod *podInfo, _ int) corev1.ResourceList { return pod.data.Requests })...)
	options := lo.Filter(d.pool.usable, func(instanceType *cloudprovider.InstanceType, _ int) bool {
		return resources.Fits(requests, instanceType.Allocatable())
	})
	template := scheduler.NewNodeClaimTemplate(d.pool.NodePool)
	template.Annotations[karpv1.NodeClaimMinValuesRelaxedAnnotationKey] = "false"
	if d.batch != "" {
		template.Annotations[lo.Ternary(d.late, v1alpha1.AnnotationOpensAfter, v1alpha1.AnnotationOpensFirst)] = d.batch
	}
	template.Requirements.Add(d.pin.Values()...)
	return scheduler.NewNodeClaim(template, topology, d.daemons, options, scheduler.NewReservationManager(nil), scheduler.ReservedOfferingModeFallback, nil)
}

// finish restricts the NodeClaim to the draft's plan and more expensive ones. If a cheaper plan fits, the planner
// passed it over because of a quota or a limit, and the launch would otherwise try it first.
func (d *draft) finish(claim *scheduler.NodeClaim) (*scheduler.NodeClaim, error) {
	claim.FinalizeScheduling()
	choices := lo.KeyBy(d.pool.choices(claim), func(c choice) string { return c.instanceType.Name })
	planned, fits := choices[d.plan]
	if !fits {
		return nil, fmt.Errorf("%w to put %d pods on %s", errRejected, len(d.pods), d.plan)
	}
	first, _ := d.pool.cheapest(claim)
	if first.instanceType == planned.instanceType {
		return claim, nil
	}
	claim, ok := only(claim, func(instanceType *cloudprovider.InstanceType) bool {
		return instanceType.Name == d.plan || choices[instanceType.Name].price > planned.price
	})
	if !ok {
		return nil, fmt.Errorf("%w to launch %s first, because of minValues", errRejected, d.plan)
	}
	return claim, nil
}

func (s *search) topology(ctx context.Context, start scheduler.Results, kept []*scheduler.NodeClaim) (*scheduler.Topology, error) {
	nodes := lo.Map(start.ExistingNodes, func(node *scheduler.ExistingNode, _ int) *state.StateNode { return node.StateNode })
	pools := lo.MapToSlice(s.market.pools, func(_ string, pool *pool) *karpv1.NodePool { return pool.NodePool })
	instanceTypes := lo.MapValues(s.market.pools, func(pool *pool, _ string) []*cloudprovider.InstanceType { return pool.all })
	topology, err := scheduler.NewTopology(ctx, s.objects, s.cluster, nodes, pools, instanceTypes, allPods(start), s.schedulerOptions()...)
	if err != nil {
		return nil, fmt.Errorf("counting pods for spread and affinity, %w", err)
	}
	on := func(hostname string, requirements scheduling.Requirements) scheduling.Requirements {
		topology.Register(corev1.LabelHostname, hostname)
		return lo.Assign(requirements, scheduling.NewLabelRequirements(map[string]string{corev1.LabelHostname: hostname}))
	}
	for _, node := range start.ExistingNodes {
		requirements := on(node.HostName(), scheduling.NewLabelRequirements(node.Labels()))
		for _, pod := range node.Pods {
			topology.Record(pod, node.Taints(), requirements)
		}
	}
	for i, claim := range kept {
		requirements := on(fmt.Sprint("kept-claim-", i), claim.Requirements)
		for _, pod := range claim.Pods {
			topology.Record(pod, claim.Spec.Taints, requirements, scheduling.AllowUndefinedWellKnownLabels)
		}
	}
	return topology, nil
}
