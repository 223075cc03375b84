package why

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/headroom"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Codes for what is happening to a node, or what protects it.
const (
	Deleting            Code = "Deleting"
	BeingReplaced       Code = "BeingReplaced"
	Parked              Code = "Parked"
	Quarantined         Code = "Quarantined"
	NodeLost            Code = "NodeLost"
	ServerDown          Code = "ServerDown"
	Unhealthy           Code = "Unhealthy"
	PaidHour            Code = "PaidHour"
	DoNotDisrupt        Code = "DoNotDisrupt"
	Nominated           Code = "Nominated"
	PodDoNotDisrupt     Code = "PodDoNotDisrupt"
	PodDisruptionBudget Code = "PodDisruptionBudget"
)

// nodeExplainer holds the state for explaining why one NodeClaim still exists. Its node, pool and server may be nil.
type nodeExplainer struct {
	*explainer
	node   *corev1.Node
	claim  *karpv1.NodeClaim
	pool   *karpv1.NodePool
	pods   []*corev1.Pod
	server *Server
}

func (s *nodeExplainer) initialized() bool {
	return s.node != nil && s.node.Labels[karpv1.NodeInitializedLabelKey] == "true"
}

func (s *nodeExplainer) paidUntil() (time.Time, bool) {
	until, err := time.Parse(time.RFC3339, lo.FromPtr(s.node).Annotations[v1alpha1.AnnotationPaidUntil])
	return until, err == nil
}

func (s *nodeExplainer) reasons(ctx context.Context) ([]Reason, error) {
	var err error
	if s.node != nil {
		if s.pods, err = nodeutils.GetPods(ctx, s.World.Objects, s.node.Name); err != nil {
			return nil, err
		}
	}
	blockers, err := s.podBlockers(ctx)
	if err != nil {
		return nil, err
	}
	handovers := s.handovers(ctx)
	if !s.claim.DeletionTimestamp.IsZero() {
		return slices.Concat([]Reason{s.deleting()}, blockers, handovers), nil
	}
	hours, asleep := s.timetable()
	if asleep {
		return hours, nil
	}
	if reason, found := s.outOfService(); found {
		return append([]Reason{reason}, handovers...), nil
	}
	protections, err := s.protections(ctx)
	if err != nil {
		return nil, err
	}
	if merge, found, err := s.merged(ctx); found {
		return append(protections, merge), err
	}
	headroom, holdsNothingElse := s.headroom()
	if holdsNothingElse {
		return slices.Concat(headroom, protections, hours), nil
	}
	outlook, err := s.outlook(ctx, len(protections) > 0, len(blockers) > 0 || failedHandover(handovers))
	return slices.Concat(evacuated(s.node), protections, blockers, headroom, outlook, handovers, hours), err
}

// headroom names the CapacityBuffers that the node keeps room for.
func (s *nodeExplainer) headroom() (_ []Reason, holdsNothingElse bool) {
	placeholders := s.World.Headroom()[s.claim.Status.ProviderID]
	if len(placeholders) == 0 || s.neededElsewhere() {
		return nil, false
	}
	buffers := lo.UniqMap(placeholders, func(pod *corev1.Pod, _ int) string { return headroom.BufferOf(pod).String() })
	reason := because(Headroom, "it keeps room for %s of CapacityBuffer %s", advice.Count(len(placeholders), "pod"),
		listed(slices.Sorted(slices.Values(buffers)))).
		fixedBy("to do without that room, shrink the buffer or give it a timetable")
	return []Reason{reason}, s.cause() == karpv1.DisruptionReasonEmpty
}

func (s *nodeExplainer) deleting() Reason {
	since := s.when(s.claim.DeletionTimestamp.Time)
	describe := fmt.Sprintf("if that lasts, see the events in `kubectl describe nodeclaim %s`", s.claim.Name)
	left := lo.Filter(s.pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsWaitingEviction(pod, s.World.Clock) })
	switch {
	case len(left) > 0:
		reason := because(Deleting, "it is being drained since %s, with %s left (%s)", since, advice.Count(len(left), "pod"), namesOf(left))
		if deadline, err := time.Parse(time.RFC3339, s.claim.Annotations[karpv1.NodeClaimTerminationTimestampAnnotationKey]); err == nil {
			if deadline.After(s.World.Clock.Now()) {
				reason.Message += "; the drain ends by force at " + s.when(deadline)
			} else {
				reason.Message += "; pods are being removed by force since " + s.when(deadline)
			}
			return reason
		}
		return reason.fixedBy("set terminationGracePeriod on the NodePool to bound later drains")
	case condition(s.claim, karpv1.ConditionTypeVolumesDetached).IsUnknown():
		return because(Deleting, "it is being deleted since %s, and waits for its volumes to detach", since).fixedBy("%s", describe)
	default:
		return because(Deleting, "it is being deleted since %s; its server is stopped, and then removed with its root disk", since).
			fixedBy("%s", describe)
	}
}

// outOfService finds a state in which consolidation does not apply to the node, such as parked, still joining or being
// replaced.
func (s *nodeExplainer) outOfService() (Reason, bool) {
	parked := s.claim.Annotations[v1alpha1.AnnotationInterruptionHeld]
	disrupted := condition(s.claim, karpv1.ConditionTypeDisruptionReason)
	switch {
	case parked != "":
		return because(Parked, "its server is not running, and is kept because %s", parked).
			fixedBy("start the server, or delete the NodeClaim to replace it"), true
	case lo.HasKey(s.claim.Annotations, v1alpha1.AnnotationQuarantined):
		return because(Quarantined, "its Node is gone, and the server is kept because many lost theirs at once").
			fixedBy("restart its kubelet, or delete the NodeClaim"), true
	case s.node == nil && condition(s.claim, karpv1.ConditionTypeRegistered).IsTrue():
		return because(NodeLost, "its Node was removed; the server is deleted unless it registers again within minutes").
			fixedBy("to keep it, restart its kubelet"), true
	case disrupted.IsTrue():
		successors := lo.FilterMap(s.claims, func(claim *karpv1.NodeClaim, _ int) (string, bool) {
			record, _ := purchase.Of(claim)
			return claim.Name, slices.Contains(record.Replaces.First, cmp.Or(s.claim.Status.NodeName, s.claim.Name))
		})
		awaited := "its replacements are"
		if len(successors) == 1 {
			awaited = "NodeClaim " + successors[0] + " is"
		}
		return because(BeingReplaced, "it is on its way out (%s), and is drained once %s ready", disrupted.Reason, awaited), true
	case condition(s.claim, karpv1.ConditionTypeRebooting).IsTrue():
		return because(Unhealthy, "its server is being rebooted, to repair it"), true
	case !s.initialized():
		return s.progress(s.claim, s.node), true
	case s.server.isDown():
		return because(ServerDown, "its server's state is %s; once the controller has confirmed that, it replaces the node or parks it",
			s.server.State).
			fixedBy("if it is still there in a few minutes, run `controller check`"), true
	default:
		return Reason{}, false
	}
}

// protections returns what protects the node itself from disruption: the paid hour, do-not-disrupt, or pending pods
// that are expected on it.
func (s *nodeExplainer) protections(ctx context.Context) ([]Reason, error) {
	var reasons []Reason
	results, err := s.round(ctx)
	if until, prepaid := s.paidUntil(); prepaid {
		reasons = append(reasons, s.paidHour(s.when(until)))
	} else if s.node.Annotations[karpv1.DoNotDisruptAnnotationKey] == "true" {
		reasons = append(reasons, because(DoNotDisrupt, "the Node has the annotation %s", karpv1.DoNotDisruptAnnotationKey).
			fixedBy("kubectl annotate node %s %s-", s.node.Name, karpv1.DoNotDisruptAnnotationKey))
	}
	target, _ := lo.Find(results.ExistingNodes, func(node *scheduler.ExistingNode) bool { return node.Name() == s.node.Name })
	expected := lo.Reject(lo.FromPtr(target).Pods, func(pod *corev1.Pod, _ int) bool { return provisioning.IsVirtualPod(pod) })
	if len(expected) > 0 {
		reasons = append(reasons, because(Nominated, "it is expected to take %s (%s)", advice.Count(len(expected), "waiting pod"),
			namesOf(expected)))
	}
	return reasons, err
}

// podBlockers returns the reasons why some of the node's pods cannot be evicted.
func (s *nodeExplainer) podBlockers(ctx context.Context) ([]Reason, error) {
	limits, err := pdb.NewLimits(ctx, s.World.Kube)
	if err != nil {
		return nil, err
	}
	var annotated []*corev1.Pod
	guarded := map[string][]*corev1.Pod{}
	var reasons []Reason
	for _, pod := range s.pods {
		if !podutils.IsDisruptable(pod, s.World.Clock, dryrun.NoEvents{}) {
			annotated = append(annotated, pod)
			continue
		}
		budgets, allowed := limits.CanEvictPods([]*corev1.Pod{pod}, s.World.Clock, dryrun.NoEvents{})
		if len(budgets) > 1 {
			names := lo.Map(budgets, func(key client.ObjectKey, _ int) string { return key.Name })
			reason := because(PodDisruptionBudget, "pod %s is under %d PodDisruptionBudgets (%s), and Kubernetes evicts no such pod",
				nameOf(pod), len(budgets), strings.Join(names, ", "))
			reasons = append(reasons, reason.fixedBy("change their selectors so that one is left"))
		} else if !allowed {
			guarded[budgets[0].String()] = append(guarded[budgets[0].String()], pod)
		}
	}
	if len(annotated) > 0 {
		reason := because(PodDoNotDisrupt, "the annotation %s is on pod %s", karpv1.DoNotDisruptAnnotationKey, namesOf(annotated))
		reasons = append(reasons, reason.fixedBy("wait for the pod to finish, or remove the annotation"))
	}
	for _, budget := range slices.Sorted(maps.Keys(guarded)) {
		reason := because(PodDisruptionBudget, "PodDisruptionBudget %s allows no eviction of pod %s", budget, namesOf(guarded[budget]))
		reasons = append(reasons, reason.fixedBy("run more ready replicas, or loosen that budget"))
	}
	return reasons, nil
}
