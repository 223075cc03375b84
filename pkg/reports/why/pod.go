package why

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

// Codes for the state of a pod.
const (
	Scheduled       Code = "Scheduled"
	Finished        Code = "Finished"
	Gated           Code = "Gated"
	DaemonSetPod    Code = "DaemonSetPod"
	Preempting      Code = "Preempting"
	NotTried        Code = "NotTried"
	VolumeNotReady  Code = "VolumeNotReady"
	Ignored         Code = "Ignored"
	FitsNode        Code = "FitsNode"
	NodeOnItsWay    Code = "NodeOnItsWay"
	WaitsForLaunch  Code = "WaitsForLaunch"
	WillLaunch      Code = "WillLaunch"
	LaunchesRefused Code = "LaunchesRefused"
	CrowdedOut      Code = "CrowdedOut"
	NoNodePools     Code = "NoNodePools"
	RuledOut        Code = "RuledOut"
)

// PodAnswer says why a pod waits, or that it does not.
type PodAnswer struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Reason
	// Node and NodeClaim are where the pod is, or is expected to go.
	Node      string `json:"node,omitempty"`
	NodeClaim string `json:"nodeClaim,omitempty"`
	Currency  string `json:"currency,omitempty"`
	// NodePools is empty if the pod needs no new node, or if Karpenter ignores it.
	NodePools []PoolAnswer `json:"nodePools"`
	// Wait has the stages that have ended, for a pod that waits or has waited for a new node.
	Wait []purchase.Stage `json:"wait,omitempty"`
}

// Settled explains a pod for which Karpenter would buy no node in any case, such as one that is scheduled or finished.
// It reads only the pod, and returns false for any other.
func Settled(pod *corev1.Pod) (*PodAnswer, bool) {
	a := &PodAnswer{Namespace: pod.Namespace, Name: pod.Name, Node: pod.Spec.NodeName, NodePools: []PoolAnswer{}}
	switch {
	case podutils.IsTerminal(pod):
		a.Reason = because(Finished, "it has finished (%s), and needs no node", pod.Status.Phase)
	case podutils.IsTerminating(pod):
		a.Reason = because(Finished, "it is being deleted, and needs no node")
	case handover.UnderWay(pod):
		a.Reason = because(StartsFirst, "it is leaving node %s, and keeps running until its Deployment's new pod is ready",
			pod.Spec.NodeName)
	case podutils.IsScheduled(pod) && pod.Status.Phase == corev1.PodRunning:
		a.Reason = because(Scheduled, "it is running on node %s", pod.Spec.NodeName)
	case podutils.IsScheduled(pod):
		a.Reason = because(Scheduled, "it has a place on node %s, and has not started there yet", pod.Spec.NodeName).
			fixedBy("if that lasts, see the events in `kubectl -n %s describe pod %s`", pod.Namespace, pod.Name)
	case podutils.IsPreempting(pod):
		a.Node = pod.Status.NominatedNodeName
		a.Reason = because(Preempting, "kube-scheduler is making room for it on node %s, so no node is bought", a.Node)
	default:
		return a, false
	}
	return a, true
}

func schedulerSays(pod *corev1.Pod) string {
	found, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	return prefixed("; kube-scheduler last said: ", found.Message)
}

// Pod explains a pod of the World.
func (c Config) Pod(ctx context.Context, pod *corev1.Pod) (*PodAnswer, error) {
	a, settled := Settled(pod)
	if settled {
		return a, nil
	}
	e, err := c.newExplainer(ctx)
	if err != nil {
		return nil, err
	}
	return a, e.pod(ctx, a, pod, func() (scheduler.Results, error) { return e.round(ctx, pod.DeepCopy()) })
}

// pod completes the answer for a pod that is not Settled. round is called only if Karpenter would consider the pod.
func (e *explainer) pod(ctx context.Context, a *PodAnswer, pod *corev1.Pod, round func() (scheduler.Results, error)) (err error) {
	if podutils.IsOwnedByDaemonSet(pod) {
		a.Reason, err = e.daemonSetPod(ctx, pod)
		return err
	}
	if err := e.World.Validate(ctx, pod); err != nil {
		a.Reason, err = e.ignored(ctx, pod, err)
		return err
	}
	results, err := round()
	if err != nil {
		return err
	}
	if !e.onExistingNode(a, pod, results) {
		a.Currency = e.World.InstanceTypes.Currency()
		if a.NodePools, err = e.askPools(ctx, pod, ""); err != nil {
			return err
		}
		if err := e.onNewNode(ctx, a, pod, results); err != nil {
			return err
		}
	}
	gates := lo.Map(pod.Spec.SchedulingGates, func(gate corev1.PodSchedulingGate, _ int) string { return gate.Name })
	if len(gates) > 0 {
		a.Reason = because(Gated, "it has the scheduling gate %s, so neither kube-scheduler nor Karpenter acts on it", listed(gates)).
			fixedBy("wait for the controller that set the gate, or remove it from spec.schedulingGates")
	} else if !podutils.FailedToSchedule(pod) {
		a.Reason = because(NotTried, "its scheduler, %s, has not marked it unschedulable, and Karpenter acts only after that",
			cmp.Or(pod.Spec.SchedulerName, corev1.DefaultSchedulerName)).
			fixedBy("if that lasts, check that this scheduler is running")
	}
	return nil
}

// ignored explains why Karpenter core does not consider a pod for provisioning at all.
func (e *explainer) ignored(ctx context.Context, pod *corev1.Pod, refusal error) (Reason, error) {
	if errors.Is(refusal, provisioning.KarpenterManagedLabelDoesNotExistError) {
		return because(Ignored, "it requires a node without the label %s, which all of Karpenter's have", karpv1.NodePoolLabelKey).
			fixedBy("make room on a node that Karpenter does not manage, or remove that requirement"), nil
	}
	if scheduling.NewStrictPodRequirements(pod).Has(corev1.LabelHostname) {
		return because(Ignored, "it selects nodes by %s, and Karpenter buys no node for such a pod", corev1.LabelHostname).
			fixedBy("make room on the node that it names, or select by another label"), nil
	}
	for _, volume := range pod.Spec.Volumes {
		with := pod.DeepCopy()
		with.Spec.Volumes = []corev1.Volume{volume}
		if err := scheduler.NewVolumeTopology(e.World.Kube).ValidatePersistentVolumeClaims(ctx, with); err != nil {
			return e.unreadyVolume(ctx, pod, &volume, err)
		}
	}
	return because(Ignored, "Karpenter ignores it: %v", refusal).fixedBy("correct its nodeSelector or node affinity"), nil
}

func containsPod(pods []*corev1.Pod, pod *corev1.Pod) bool {
	return slices.ContainsFunc(pods, func(other *corev1.Pod) bool { return other.UID == pod.UID })
}

func (e *explainer) onExistingNode(a *PodAnswer, pod *corev1.Pod, results scheduler.Results) bool {
	node, found := lo.Find(results.ExistingNodes, func(node *scheduler.ExistingNode) bool { return containsPod(node.Pods, pod) })
	if !found {
		return false
	}
	a.Node = lo.FromPtr(node.Node).Name
	a.NodeClaim = lo.FromPtr(node.NodeClaim).Name
	if node.Initialized() {
		a.Reason = because(FitsNode, "it fits on node %s, so no node is bought%s", a.Node, schedulerSays(pod)).
			fixedBy("wait for kube-scheduler's next try; if it still refuses, it applies a rule that Karpenter does not know")
	} else {
		a.Wait = waitFor(pod, node.NodeClaim, node.Node)
		a.Reason = because(NodeOnItsWay, "NodeClaim %s (%s) is on its way: %s",
			a.NodeClaim, node.Labels()[corev1.LabelInstanceTypeStable], e.progress(node.NodeClaim, node.Node).Message).
			fixedBy("wait; if it takes more than a few minutes, ask `controller why nodeclaim/%s`", a.NodeClaim)
	}
	return true
}

func (e *explainer) onNewNode(ctx context.Context, a *PodAnswer, pod *corev1.Pod, results scheduler.Results) error {
	willing := lo.Filter(a.NodePools, func(pool PoolAnswer, _ int) bool { return pool.Verdict != No })
	claim, planned := lo.Find(results.NewNodeClaims, func(claim *scheduler.NodeClaim) bool { return containsPod(claim.Pods, pod) })
	chosen, allowed := lo.Find(willing, func(pool PoolAnswer) bool { return planned && pool.NodePool == claim.NodePoolName })
	unlaunched, waits := lo.Find(e.claims, func(claim *karpv1.NodeClaim) bool { return claim.Status.ProviderID == "" })
	market, err := e.World.Market(ctx)
	if err != nil {
		return err
	}
	switch sleep := market.WaitsFor(pod); {
	case sleep != nil:
		a.Reason = e.asleep(sleep)
	case len(a.NodePools) == 0:
		a.Reason = because(NoNodePools, "the cluster has no NodePool, so no node can be bought").
			fixedBy("apply a NodePool and an UpCloudNodeClass; `controller import` prints them for a UKS cluster")
	case e.waitsForFreeing(pod):
		a.Reason = e.freeing()
	case len(willing) == 0:
		a.Reason = because(RuledOut, "no NodePool can take it")
	case waits:
		a.NodeClaim = unlaunched.Name
		a.Reason = because(WaitsForLaunch, "Karpenter buys nothing more until NodeClaim %s, which may be for this pod, has its server: %s",
			unlaunched.Name, e.progress(unlaunched, nil).Message).
			fixedBy("wait; if it takes more than a minute, ask `controller why nodeclaim/%s`", unlaunched.Name)
	case !allowed:
		a.Reason = because(CrowdedOut, "NodePool %s could take it alone, but not together with the other pods that wait",
			willing[0].NodePool).
			fixedBy("raise that NodePool's limits or the spend cap, or ask again once the others have their nodes")
	case chosen.Verdict == Maybe:
		a.Reason = because(LaunchesRefused, "NodePool %s fits it, but UpCloud has been refusing launches", chosen.NodePool)
	default:
		bought, _ := market.Server(claim)
		a.Reason = because(WillLaunch, "nothing is in the way: NodePool %s would buy %s in %s at %s, for %s", claim.NodePoolName,
			lo.FromPtr(bought.Shape.Plan).Name, bought.Shape.Zone, e.hourly(bought.Price), advice.Count(len(claim.Pods), "pod")).
			fixedBy("if no NodeClaim appears within a minute, run `controller check`")
	}
	return nil
}
