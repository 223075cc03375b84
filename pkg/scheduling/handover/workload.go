package handover

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

const (
	kindDeployment = "Deployment"
	// longestWait bounds a Deployment's progressDeadlineSeconds, which may be infinite.
	longestWait = time.Hour
	// patience is for what keeps a handover from beginning: a rollout with no progress, or a failing API call.
	patience = 10 * time.Minute
)

func isDeployment(owner metav1.OwnerReference) bool {
	return owner.Kind == kindDeployment && owner.APIVersion == "apps/v1"
}

// Workload is the Deployment of one pod.
type Workload struct {
	*appsv1.Deployment
	kube client.Reader
}

// WorkloadOf returns nil for a pod that belongs to no Deployment.
func WorkloadOf(ctx context.Context, kube client.Reader, pod *corev1.Pod) (*Workload, error) {
	name := deploymentName(pod)
	if name == "" {
		return nil, nil
	}
	deployment := &appsv1.Deployment{}
	if err := kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, deployment); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &Workload{Deployment: deployment, kube: kube}, nil
}

func deploymentName(pod *corev1.Pod) string {
	if owner, found := lo.Find(pod.OwnerReferences, isDeployment); found && UnderWay(pod) {
		return owner.Name
	}
	owner := lo.FromPtr(metav1.GetControllerOfNoCopy(pod))
	name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && owner.Kind == "ReplicaSet" {
		return name
	}
	return ""
}

// Obstacle says why a Deployment may not run one pod more than its replicas, or is "".
func Obstacle(ctx context.Context, kube client.Reader, deployment *appsv1.Deployment) (string, error) {
	strategy, spec := deployment.Spec.Strategy, &deployment.Spec.Template.Spec
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return "its strategy is Recreate", nil
	}
	maxSurge := intstr.ValueOrDefault(lo.FromPtr(strategy.RollingUpdate).MaxSurge, intstr.FromInt32(1))
	// A value that cannot be read counts as none.
	if surge, _ := intstr.GetScaledValueFromIntOrPercent(maxSurge, 1, true); surge <= 0 {
		return "its maxSurge is 0", nil
	}
	isNamed := func(claim corev1.PodResourceClaim) bool { return claim.ResourceClaimName != nil }
	if spec.NodeName != "" || slices.ContainsFunc(spec.ResourceClaims, isNamed) {
		return "its pods are tied to one node or device", nil
	}
	for i := range spec.Volumes {
		if shared, err := isShared(ctx, kube, deployment.Namespace, &spec.Volumes[i]); !shared {
			return "only one node can have its volume " + spec.Volumes[i].Name, err
		}
	}
	return "", nil
}

// isShared reports whether pods on two nodes can have a volume at once.
func isShared(ctx context.Context, kube client.Reader, namespace string, volume *corev1.Volume) (bool, error) {
	if volume.PersistentVolumeClaim == nil {
		return volume.ISCSI == nil && volume.FC == nil && volume.RBD == nil && volume.FlexVolume == nil && volume.PortworxVolume == nil, nil
	}
	claim := &corev1.PersistentVolumeClaim{}
	err := kube.Get(ctx, client.ObjectKey{Namespace: namespace, Name: volume.PersistentVolumeClaim.ClaimName}, claim)
	modes := claim.Spec.AccessModes
	shared := slices.Contains(modes, corev1.ReadWriteMany) || slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})
	return shared, client.IgnoreNotFound(err)
}

// Wanted reports whether the Deployment should have any pod.
func (w *Workload) Wanted() bool {
	return w.DeletionTimestamp.IsZero() && lo.FromPtrOr(w.Spec.Replicas, 1) > 0
}

func (w *Workload) allowsHandover(ctx context.Context) (bool, error) {
	obstacle, err := Obstacle(ctx, w.kube, w.Deployment)
	return obstacle == "" && w.Wanted(), err
}

// Deadline is when a handover is given up.
func (w *Workload) Deadline(record Record) time.Time {
	return record.Since.Add(min(time.Duration(lo.FromPtrOr(w.Spec.ProgressDeadlineSeconds, math.MaxInt32))*time.Second, longestWait))
}

// rollingOut is false for a rollout that is paused or has stalled, since that one removes no pod.
func (w *Workload) rollingOut(now time.Time) bool {
	progressing := slices.ContainsFunc(w.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionTrue && now.Sub(c.LastUpdateTime.Time) < patience
	})
	return w.Generation > w.Status.ObservedGeneration || (progressing && w.Status.Replicas > w.Status.UpdatedReplicas)
}

// pods returns those of all revisions, which must not be changed.
func (w *Workload) pods(ctx context.Context) ([]*corev1.Pod, error) {
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("reading the selector of Deployment %s, %w", w.Name, err)
	}
	list := &corev1.PodList{}
	err = w.kube.List(ctx, list, client.InNamespace(w.Namespace), client.MatchingLabelsSelector{Selector: selector},
		client.UnsafeDisableDeepCopy)
	return lo.Filter(lo.ToSlicePtr(list.Items), func(pod *corev1.Pod, _ int) bool { return deploymentName(pod) == w.Name }), err
}

// Spares reports whether the Deployment can do without a pod: it wants none, or it has another that is available and stays.
func (w *Workload) Spares(ctx context.Context, leaving *corev1.Pod, now time.Time) (bool, error) {
	if !w.Wanted() {
		return true, nil
	}
	pods, err := w.pods(ctx)
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		available := IsReady(pod) && !now.Before(ReadySince(pod).Add(time.Duration(w.Spec.MinReadySeconds)*time.Second))
		// A successor counts wherever it has landed. If that node goes too, it needs a handover of its own, which waits for this one.
		isSuccessor := UnderWay(leaving) && MadeSince(pod, RecordOf(leaving).Since)
		stays := pod.Spec.NodeName != leaving.Spec.NodeName && w.nodeStays(ctx, pod.Spec.NodeName)
		return available && !UnderWay(pod) && (stays || isSuccessor)
	}), err
}

func (w *Workload) nodeStays(ctx context.Context, name string) bool {
	node := &corev1.Node{}
	if w.kube.Get(ctx, client.ObjectKey{Name: name}, node, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	return node.DeletionTimestamp.IsZero() &&
		!slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.MatchTaint(&karpv1.DisruptedNoScheduleTaint) })
}
