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
)

var errRejected = errors.New("core's scheduler does not accept the plan")

// draft is a node that core's scheduler has not checked yet.
type draft struct {
	pool    *pool
	daemons []scheduler.DaemonOverheadGroup
	plan    string
	pin     scheduling.Requirements
	pods    []*podInfo
}

func (d *draft) requests() corev1.ResourceList {
	return resources.Merge(lo.Map(d.pods, func(pod *podInfo, _ int) corev1.ResourceList { return pod.data.Requests })...)
}

// verify makes a NodeClaim of each draft by the steps of core's scheduler, which must accept every pod. The pods on the
// existing nodes of start, and on the kept NodeClaims, count for spread and affinity.
func (s *search) verify(
	ctx context.Context, start scheduler.Results, kept []*scheduler.NodeClaim, drafts []draft,
) ([]*scheduler.NodeClaim, error) {
	if len(drafts) == 0 {
		return nil, nil
	}
	topology, err := s.topology(ctx, start, kept)
	if err != nil {
		return nil, err
	}
	claims := lo.Map(drafts, func(d draft, _ int) *scheduler.NodeClaim { return d.open(topology) })
	if err := addPods(ctx, drafts, claims); err != nil {
		return nil, err
	}
	for i, d := range drafts {
		if claims[i], err = d.finish(claims[i]); err != nil {
			return nil, err
		}
	}
	return claims, nil
}

// addPods adds the pods of each draft to the NodeClaim with the same index. It takes them in core's own order, so that a
// spread passes through the same counts as it did in core's scheduler.
func addPods(ctx context.Context, drafts []draft, claims []*scheduler.NodeClaim) error {
	type placement struct {
		*podInfo
		claim   *scheduler.NodeClaim
		refusal error
	}
	var pods []*corev1.Pod
	placements := map[types.UID]*placement{}
	for i, d := range drafts {
		for _, pod := range d.pods {
			pods = append(pods, pod.Pod)
			placements[pod.UID] = &placement{podInfo: pod, claim: claims[i]}
		}
	}
	queue := scheduler.NewQueue(pods, lo.MapValues(placements, func(p *placement, _ types.UID) *scheduler.PodData { return &p.data }))
	for pod, more := queue.Pop(); more; pod, more = queue.Pop() {
		if err := ctx.Err(); err != nil {
			return err
		}
		p := placements[pod.UID]
		requirements, options, reserved, _, err := p.claim.CanAdd(ctx, pod, &p.data, p.volumes, false, nil)
		p.refusal = err
		if err != nil {
			queue.Push(pod)
			continue
		}
		p.claim.Add(ctx, pod, &p.data, requirements, options, p.volumes, reserved, nil, nil)
	}
	for _, pod := range pods {
		if refusal := placements[pod.UID].refusal; refusal != nil {
			return fmt.Errorf("%w for pod %s/%s, %w", errRejected, pod.Namespace, pod.Name, refusal)
		}
	}
	return nil
}

// open returns an empty NodeClaim for the draft. It leaves out the plans that are too small only for speed, as core
// would drop them anyway.
func (d *draft) open(topology *scheduler.Topology) *scheduler.NodeClaim {
	options := d.pool.holding(d.requests(), nil)
	template := scheduler.NewNodeClaimTemplate(d.pool.NodePool)
	template.Annotations[karpv1.NodeClaimMinValuesRelaxedAnnotationKey] = "false"
	template.Requirements.Add(d.pin.Values()...)
	reservations := scheduler.NewReservationManager(nil)
	return scheduler.NewNodeClaim(template, topology, d.daemons, options, reservations, scheduler.ReservedOfferingModeFallback, nil)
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

// topology counts the pods that have a place already: on existing nodes, and on the kept NodeClaims.
func (s *search) topology(ctx context.Context, start scheduler.Results, kept []*scheduler.NodeClaim) (*scheduler.Topology, error) {
	nodes := lo.Map(start.ExistingNodes, func(node *scheduler.ExistingNode, _ int) *state.StateNode { return node.StateNode })
	pools := lo.MapToSlice(s.market.pools, func(_ string, pool *pool) *karpv1.NodePool { return pool.NodePool })
	instanceTypes := lo.MapValues(s.market.pools, func(pool *pool, _ string) []*cloudprovider.InstanceType { return pool.all })
	options := s.schedulerOptions()
	topology, err := scheduler.NewTopology(ctx, s.objects, s.cluster, nodes, pools, instanceTypes, allPods(start), options...)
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
