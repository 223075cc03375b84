package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

type phase string

const (
	launched phase = "launched"
	ready    phase = "is ready"
	leaving  phase = "is being drained and deleted"
)

// claim is a NodeClaim that has a server.
type claim struct {
	name, pool, plan, zone, currency string
	price                            float64
	phase                            phase
	pods                             int
}

// snapshot is the cluster and the account at one moment.
type snapshot struct {
	claims                               []claim
	unlaunched                           int
	pods, running, nodes, servers, disks int
}

func takeSnapshot(ctx context.Context, bed *cluster.Bed) (snapshot, error) {
	var (
		claims karpv1.NodeClaimList
		pods   corev1.PodList
		nodes  corev1.NodeList
	)
	if err := errors.Join(bed.Client.List(ctx, &claims), bed.Client.List(ctx, &pods), bed.Client.List(ctx, &nodes)); err != nil {
		return snapshot{}, err
	}
	running := lo.Filter(pods.Items, func(pod corev1.Pod, _ int) bool { return pod.Status.Phase == corev1.PodRunning })
	s := snapshot{
		pods: len(pods.Items), running: len(running), nodes: len(nodes.Items),
		servers: len(bed.Simulator.Servers()), disks: len(bed.Simulator.Disks()),
	}
	for _, item := range claims.Items {
		if item.Status.ProviderID == "" {
			s.unlaunched++
			continue
		}
		price, err := strconv.ParseFloat(item.Annotations[v1alpha1.AnnotationHourlyPrice], 64)
		if err != nil {
			return snapshot{}, fmt.Errorf("reading the price of NodeClaim %s, %w", item.Name, err)
		}
		s.claims = append(s.claims, claim{
			name: item.Name, pool: item.Labels[karpv1.NodePoolLabelKey],
			plan: item.Labels[corev1.LabelInstanceTypeStable], zone: item.Labels[corev1.LabelTopologyZone],
			price: price, currency: item.Annotations[v1alpha1.AnnotationCurrency], phase: phaseOf(&item),
			pods: lo.CountBy(running, func(pod corev1.Pod) bool { return pod.Spec.NodeName == item.Status.NodeName }),
		})
	}
	return s, nil
}

func phaseOf(nodeClaim *karpv1.NodeClaim) phase {
	switch {
	case nodeClaim.DeletionTimestamp != nil:
		return leaving
	case nodeClaim.StatusConditions().IsTrue(karpv1.ConditionTypeInitialized):
		return ready
	default:
		return launched
	}
}

// settled reports whether exactly that many pods run, with no node on its way in or out.
func (s snapshot) settled(pods int) bool {
	return s.pods == pods && s.running == pods && s.unlaunched == 0 && s.nodes == len(s.claims) && s.servers == len(s.claims) &&
		lo.EveryBy(s.claims, func(c claim) bool { return c.phase == ready })
}

func (s snapshot) fleet(pool string) fleet {
	return lo.Filter(s.claims, func(c claim, _ int) bool { return c.pool == pool })
}

func (s snapshot) changesSince(before snapshot) []string {
	var changes []string
	previous := lo.SliceToMap(before.claims, func(c claim) (string, phase) { return c.name, c.phase })
	for _, c := range s.claims {
		was, known := previous[c.name]
		if !known {
			changes = append(changes, fmt.Sprintf("%s launched as %s in %s", c.name, c.plan, c.zone))
		}
		if c.phase != was && c.phase != launched {
			changes = append(changes, fmt.Sprintf("%s %s", c.name, c.phase))
		}
	}
	for _, old := range before.claims {
		if !slices.ContainsFunc(s.claims, func(c claim) bool { return c.name == old.name }) {
			changes = append(changes, old.name+" is gone")
		}
	}
	return changes
}
