package reservation

import (
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Stage is how far a new node is open. It is the effect of the node's v1alpha1.TaintReserved.
type Stage corev1.TaintEffect

const (
	// ForDaemonSets is a cordoned node. DaemonSet pods tolerate a cordon, but would not even be created for a node with a
	// NoSchedule taint of ours. So here the taint only keeps core from calling the node initialized.
	ForDaemonSets = Stage(corev1.TaintEffectPreferNoSchedule)
	// ForOwnPods is a node that takes only the pods that have been given its Toleration.
	ForOwnPods       = Stage(corev1.TaintEffectNoSchedule)
	Open       Stage = ""
)

// Core does not call a node initialized while it has one of these taints, and plans as if it had none.
func init() { //nolint:gochecknoinits // core reads a package variable
	for _, stage := range []Stage{ForDaemonSets, ForOwnPods} {
		taint := corev1.Taint{Key: v1alpha1.TaintReserved, Effect: corev1.TaintEffect(stage)}
		scheduling.KnownEphemeralTaints = append(scheduling.KnownEphemeralTaints, taint)
	}
}

// Taint returns nil for a node that is open. The result points into the node.
func Taint(node *corev1.Node) *corev1.Taint {
	if i := slices.IndexFunc(node.Spec.Taints, isReserved); i >= 0 {
		return &node.Spec.Taints[i]
	}
	return nil
}

func isReserved(taint corev1.Taint) bool { return taint.Key == v1alpha1.TaintReserved }

// StageOf knows our cordon by its annotation too, since a patch of a node's taints replaces them all.
func StageOf(node *corev1.Node) Stage {
	if lo.HasKey(node.Annotations, v1alpha1.AnnotationHeld) {
		return ForDaemonSets
	}
	return Stage(lo.FromPtr(Taint(node)).Effect)
}

// Release takes our taint and our cordon off a node.
func Release(node *corev1.Node) {
	if StageOf(node) == ForDaemonSets {
		node.Spec.Unschedulable = false
		delete(node.Annotations, v1alpha1.AnnotationHeld)
		// Kubernetes would remove this one too, but only a moment later.
		node.Spec.Taints = lo.Reject(node.Spec.Taints, func(t corev1.Taint, _ int) bool { return t.Key == corev1.TaintNodeUnschedulable })
	}
	node.Spec.Taints = lo.Reject(node.Spec.Taints, func(taint corev1.Taint, _ int) bool { return isReserved(taint) })
}

// Hold puts a NodeClaim's node in a stage other than Open.
func Hold(node *corev1.Node, claim *karpv1.NodeClaim, stage Stage) {
	Release(node)
	if stage == ForDaemonSets {
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationHeld, "true")
	}
	taint := corev1.Taint{Key: v1alpha1.TaintReserved, Value: string(claim.UID), Effect: corev1.TaintEffect(stage)}
	node.Spec.Taints = append(node.Spec.Taints, taint)
}

// Toleration lets a pod onto one NodeClaim's node, and onto no other that is reserved.
func Toleration(claim *karpv1.NodeClaim) corev1.Toleration {
	return corev1.Toleration{
		Key: v1alpha1.TaintReserved, Operator: corev1.TolerationOpEqual, Value: string(claim.UID), Effect: corev1.TaintEffectNoSchedule,
	}
}

// Admitted reports whether a pod has a NodeClaim's Toleration.
func Admitted(pod *corev1.Pod, claim *karpv1.NodeClaim) bool {
	return slices.Contains(pod.Spec.Tolerations, Toleration(claim))
}

// RegisteredAt is zero for a NodeClaim that has not registered.
func RegisteredAt(claim *karpv1.NodeClaim) time.Time {
	if registered := claim.StatusConditions(status.WithObservedOnly()).Get(karpv1.ConditionTypeRegistered); registered.IsTrue() {
		return registered.LastTransitionTime.Time
	}
	return time.Time{}
}

// IsBooting is false for a node that has been initialized, even if a reboot has undone that.
func IsBooting(claim *karpv1.NodeClaim) bool {
	conditions := claim.StatusConditions(status.WithObservedOnly())
	started := conditions.Get(karpv1.ConditionTypeInitialized).IsTrue() || conditions.Get(karpv1.ConditionTypeRebooting) != nil
	return !started && claim.DeletionTimestamp.IsZero()
}
