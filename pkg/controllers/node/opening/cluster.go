package opening

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// cluster is what one pass decides from. It shares its objects with the cache.
type cluster struct {
	now     time.Time
	held    []*heldNode
	booting []*reservation.Booting
	// pending are the pods that kube-scheduler could bind at any moment, other than those of DaemonSets.
	pending    []*corev1.Pod
	daemonSets []appsv1.DaemonSet
	// waitingDaemons has a pod of a DaemonSet that kube-scheduler has failed to place, by the name of its node.
	waitingDaemons map[string]*corev1.Pod
	// hasVolume reports whether a pod has a volume of UpCloud's CSI driver.
	hasVolume func(*corev1.Pod) bool
}

// heldNode is a node that is not open. Its Claim is nil if no NodeClaim is booting for it.
type heldNode struct {
	*reservation.Booting
	Node *corev1.Node
	// limitKnown is true once UpCloud's CSI driver has told kube-scheduler how many volumes the node takes.
	limitKnown bool
}

func (c *Controller) read(ctx context.Context) (*cluster, error) {
	nodes, claims, daemonSets := &corev1.NodeList{}, &karpv1.NodeClaimList{}, &appsv1.DaemonSetList{}
	for _, list := range []client.ObjectList{nodes, claims, daemonSets} {
		if err := c.Kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	// Pending pods are read before bound ones. One that is bound in between then counts twice, which lets no pod too many in.
	unbound, err := c.podsOn(ctx, "")
	if err != nil {
		return nil, err
	}
	found := &cluster{now: c.Clock.Now(), daemonSets: daemonSets.Items, pending: lo.Filter(unbound, isOrdinary)}
	found.waitingDaemons = lo.KeyBy(unbound, daemons.WaitsOn)
	found.hasVolume = func(pod *corev1.Pod) bool {
		// A pod whose volumes cannot be read cannot be bound either.
		volumes, _ := scheduling.GetVolumes(log.IntoContext(ctx, logr.Discard()), c.Kube, pod)
		return len(volumes[v1alpha1.CSIDriver]) > 0
	}
	byProviderID := map[string]*reservation.Booting{}
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.Status.ProviderID != "" && reservation.IsBooting(claim) {
			byProviderID[claim.Status.ProviderID] = &reservation.Booting{Claim: claim}
		}
	}
	found.booting = lo.Values(byProviderID)
	waiting := slices.Clone(found.pending)
	for i := range nodes.Items {
		node := &nodes.Items[i]
		if isLeaving(node) {
			// These pods are not admitted anywhere, but their volumes matter to the nodes that replace this one.
			pods, err := c.podsOn(ctx, node.Name)
			if err != nil {
				return nil, err
			}
			waiting = append(waiting, lo.Filter(pods, isOrdinary)...)
		}
		if reservation.StageOf(node) != reservation.Open {
			held := &heldNode{Node: node, Booting: lo.CoalesceOrEmpty(byProviderID[node.Spec.ProviderID], &reservation.Booting{})}
			if err := c.readHeld(ctx, held); err != nil {
				return nil, err
			}
			found.held = append(found.held, held)
		}
	}
	reservation.Assign(found.booting, waiting)
	return found, nil
}

func (c *Controller) readHeld(ctx context.Context, held *heldNode) (err error) {
	held.Bound, err = c.podsOn(ctx, held.Node.Name)
	csiNode := &storagev1.CSINode{}
	csiErr := c.Kube.Get(ctx, client.ObjectKeyFromObject(held.Node), csiNode)
	held.limitKnown = slices.ContainsFunc(csiNode.Spec.Drivers, func(d storagev1.CSINodeDriver) bool {
		return d.Name == v1alpha1.CSIDriver
	})
	return errors.Join(err, client.IgnoreNotFound(csiErr))
}

// podsOn leaves out the pods that have finished or are being deleted.
func (c *Controller) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	pods := &corev1.PodList{}
	if err := c.Kube.List(ctx, pods, client.MatchingFields{"spec.nodeName": node}, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing pods, %w", err)
	}
	return lo.Filter(lo.ToSlicePtr(pods.Items), func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) }), nil
}

func isOrdinary(pod *corev1.Pod, _ int) bool {
	return podutils.IsReschedulable(pod) && len(pod.Spec.SchedulingGates) == 0 && !handover.UnderWay(pod)
}

func isLeaving(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&karpv1.DisruptedNoScheduleTaint) })
}
