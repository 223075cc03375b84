package packing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
	volumeutils "sigs.k8s.io/karpenter/pkg/utils/volume"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/reservation"
)

// This file finds what the cluster would lose with an evacuated node. It needs no plan, and sees what a plan does not.

const moveTheData = "move the data to UpCloud's block storage, keep the node, or drain it yourself if the data can go"

var cordon = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}

// ties looks at one snapshot.
type ties struct {
	*Snapshot
	// namespace is the controller's own.
	namespace string
	// homeless are the pending pods that no node but an evacuated one could take.
	homeless []*corev1.Pod
	volumes  []*corev1.PersistentVolume
}

func (s *Snapshot) readTies(ctx context.Context, namespace string) (*ties, error) {
	pods, podsErr := memclient.All[corev1.Pod](ctx, s.objects)
	volumes, err := memclient.All[corev1.PersistentVolume](ctx, s.objects)
	t := &ties{Snapshot: s, namespace: namespace, volumes: volumes}
	t.homeless = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return podutils.IsProvisionable(pod) && podutils.IsActive(pod) && !t.hasOtherHome(pod)
	})
	return t, cmp.Or(podsErr, err)
}

// of returns why a node with these pods is needed, or nil. A pod that is being deleted counts, as another may take its place.
func (t *ties) of(ctx context.Context, node *corev1.Node, pods []*corev1.Pod) error {
	for _, pod := range pods {
		if err := t.ofPod(ctx, pod); err != nil {
			return err
		}
	}
	if pod, found := lo.Find(t.homeless, func(pod *corev1.Pod) bool { return couldRunOn(pod, node, node.Status.Allocatable) }); found {
		return t.nowhereToGo(pod, errNoOtherHome)
	}
	for _, volume := range t.volumes {
		required := lo.FromPtr(volume.Spec.NodeAffinity).Required
		if here, _ := schedulinghelpers.MatchNodeSelectorTerms(node, required); here && volume.Spec.ClaimRef != nil && isLocal(volume) {
			return &advice.Error{Cause: "PersistentVolume " + volume.Name + " is on this node's own disk", Fix: moveTheData}
		}
	}
	return nil
}

var errNoOtherHome = errors.New("no NodePool accepts it, and no other node has room for it")

func (t *ties) ofPod(ctx context.Context, pod *corev1.Pod) error {
	if metav1.GetControllerOfNoCopy(pod) == nil && podutils.IsActive(pod) {
		return &advice.Error{
			Cause: fmt.Sprintf("pod %s has no controller, so it would not come back", klog.KObj(pod)),
			Fix:   "delete it yourself, or wait for it to end",
		}
	}
	comesBack := daemons.Tolerates(pod, cordon)
	for _, volume := range pod.Spec.Volumes {
		// A volume that cannot be read may be a local one.
		if local, err := OnLocalDisk(ctx, t.objects, pod, volume); local || err != nil {
			cause := fmt.Sprintf("the volume %s of pod %s is on this node's own disk", volume.Name, klog.KObj(pod))
			return &advice.Error{Cause: cause, Fix: moveTheData}
		}
		if comesBack && volume.PersistentVolumeClaim != nil {
			return &advice.Error{
				Cause: fmt.Sprintf("pod %s has a volume, and tolerates a cordon, so it could come straight back", klog.KObj(pod)),
				Fix:   "narrow its tolerations",
			}
		}
	}
	if !t.hasOtherHome(pod) || (comesBack && t.isController(pod)) {
		return t.nowhereToGo(pod, errNoOtherHome)
	}
	return nil
}

// hasOtherHome reports whether a NodePool accepts a pod, or a node that is not evacuated has room for it.
func (t *ties) hasOtherHome(pod *corev1.Pod) bool {
	pod = t.offOurNodes(pod)
	return t.market.WaitsFor(pod) != nil || t.market.suits(pod) || slices.ContainsFunc(t.nodes.Active(), func(node *state.StateNode) bool {
		if node.Node == nil || isEvacuated(node) || node.Node.Spec.Unschedulable {
			return false
		}
		return couldRunOn(pod, node.Node, node.Available())
	})
}

// couldRunOn leaves a cordon out of account.
func couldRunOn(pod *corev1.Pod, node *corev1.Node, room corev1.ResourceList) bool {
	taints := lo.Reject(node.Spec.Taints, func(taint corev1.Taint, _ int) bool { return taint.MatchTaint(&cordon[0]) })
	return reservation.Selects(pod, node) && daemons.Tolerates(pod, taints) && resources.Fits(resources.RequestsForPods(pod), room)
}

func (t *ties) nowhereToGo(pod *corev1.Pod, cause error) error {
	if t.isController(pod) {
		return &advice.Error{
			Cause: fmt.Sprintf("the controller's own pod %s needs a node that is not Karpenter's", klog.KObj(pod)),
			Fix:   "keep this node, or move that pod to another fixed one",
		}
	}
	if sleep := t.market.WaitsFor(pod); sleep != nil {
		cause = sleep
	}
	text, fix := advice.Of(cause, "let a NodePool buy a node for it; `controller estimate` says what is in the way")
	return &advice.Error{Cause: fmt.Sprintf("pod %s has nowhere to go: %.500s", klog.KObj(pod), text), Fix: fix}
}

// isController finds the controller's pods even if their affinity, which keeps them off our nodes, has been removed.
func (t *ties) isController(pod *corev1.Pod) bool {
	return pod.Namespace == t.namespace && pod.Labels["app.kubernetes.io/name"] == "karpenter"
}

// offOurNodes returns a pod of the controller with that affinity, and any other pod as it is.
func (t *ties) offOurNodes(pod *corev1.Pod) *corev1.Pod {
	if !t.isController(pod) {
		return pod
	}
	pod = pod.DeepCopy()
	pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	affinity := cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	terms := lo.FromPtr(affinity.RequiredDuringSchedulingIgnoredDuringExecution).NodeSelectorTerms
	terms = lo.CoalesceSliceOrEmpty(terms, []corev1.NodeSelectorTerm{{}})
	for i := range terms {
		terms[i].MatchExpressions = append(terms[i].MatchExpressions,
			corev1.NodeSelectorRequirement{Key: karpv1.NodePoolLabelKey, Operator: corev1.NodeSelectorOpDoesNotExist})
	}
	affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	pod.Spec.Affinity.NodeAffinity = affinity
	return pod
}

// OnLocalDisk reports whether a pod keeps data in a volume that only its node has.
func OnLocalDisk(ctx context.Context, kube client.Client, pod *corev1.Pod, volume corev1.Volume) (bool, error) {
	if volume.HostPath != nil {
		// A socket or a path that is only read, such as /proc, holds none of the pod's data.
		return lo.FromPtr(volume.HostPath.Type) != corev1.HostPathSocket && writesTo(pod, volume.Name), nil
	}
	claim, err := volumeutils.GetPersistentVolumeClaim(ctx, kube, pod, volume)
	if claim == nil || err != nil || claim.Spec.VolumeName == "" {
		return false, client.IgnoreNotFound(err)
	}
	stored := &corev1.PersistentVolume{}
	if err := kube.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, stored); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	return isLocal(stored), nil
}

func isLocal(volume *corev1.PersistentVolume) bool {
	terms := lo.FromPtr(lo.FromPtr(volume.Spec.NodeAffinity).Required).NodeSelectorTerms
	pinned := lo.SomeBy(terms, func(term corev1.NodeSelectorTerm) bool {
		return lo.SomeBy(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == corev1.LabelHostname })
	})
	return volume.Spec.Local != nil || volume.Spec.HostPath != nil || pinned
}

// writesTo is false only if each mount of the volume is read-only.
func writesTo(pod *corev1.Pod, volume string) bool {
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	mounts := lo.FlatMap(containers, func(container corev1.Container, _ int) []corev1.VolumeMount {
		return lo.Filter(container.VolumeMounts, func(mount corev1.VolumeMount, _ int) bool { return mount.Name == volume })
	})
	return len(mounts) == 0 || lo.SomeBy(mounts, func(mount corev1.VolumeMount) bool { return !mount.ReadOnly })
}
