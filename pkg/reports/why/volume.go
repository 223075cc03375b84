package why

import (
	"context"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	scheduler "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
)

// claimName returns the name of a volume's PersistentVolumeClaim, or "" if it has none.
func claimName(pod *corev1.Pod, volume *corev1.Volume) string {
	if volume.Ephemeral != nil {
		return pod.Name + "-" + volume.Name
	}
	return lo.FromPtr(volume.PersistentVolumeClaim).ClaimName
}

// unreadyVolume explains why Karpenter core rejects one of a pod's volumes.
func (e *explainer) unreadyVolume(ctx context.Context, pod *corev1.Pod, volume *corev1.Volume, refusal error) (Reason, error) {
	name := claimName(pod, volume)
	claim := &corev1.PersistentVolumeClaim{}
	err := e.World.Kube.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, claim)
	if apierrors.IsNotFound(err) {
		return because(VolumeNotReady, "its PersistentVolumeClaim %s does not exist", name).
			fixedBy("create it in namespace %s, or correct the name", pod.Namespace), nil
	}
	if err != nil {
		return Reason{}, err
	}
	class := &storagev1.StorageClass{}
	className := lo.FromPtr(claim.Spec.StorageClassName)
	unbound := claim.Spec.VolumeName == ""
	if unbound && className != "" {
		if err = e.World.Kube.Get(ctx, client.ObjectKey{Name: className}, class); client.IgnoreNotFound(err) != nil {
			return Reason{}, err
		}
	}
	const describe = "see the events in `kubectl -n %s describe pvc %s`"
	switch {
	case !claim.DeletionTimestamp.IsZero():
		return because(VolumeNotReady, "its PersistentVolumeClaim %s is being deleted", name).
			fixedBy("delete the pod, and create the claim again"), nil
	case unbound && className == "":
		return because(VolumeNotReady, "its PersistentVolumeClaim %s is not bound, and names no StorageClass", name).
			fixedBy("set its storageClassName, or create a PersistentVolume that matches it"), nil
	case apierrors.IsNotFound(err):
		return because(VolumeNotReady, "its PersistentVolumeClaim %s names the StorageClass %s, which does not exist",
			name, className).
			fixedBy("create that StorageClass, or use one from `kubectl get storageclasses`"), nil
	case lo.FromPtr(class.VolumeBindingMode) == storagev1.VolumeBindingImmediate:
		return because(VolumeNotReady, "its PersistentVolumeClaim %s is not bound, "+
			"and the StorageClass %s binds before a node is chosen", name, className).
			fixedBy(describe+", or use a StorageClass with volumeBindingMode: WaitForFirstConsumer", pod.Namespace, name), nil
	default:
		return because(VolumeNotReady, "its PersistentVolumeClaim %s cannot be used: %v", name, refusal).
			fixedBy(describe, pod.Namespace, name), nil
	}
}

// volumes returns a demand for each of the pod's PersistentVolumeClaims.
func (p *poolExplainer) volumes(ctx context.Context, pod *corev1.Pod) []demand {
	return lo.FilterMap(pod.Spec.Volumes, func(volume corev1.Volume, _ int) (demand, bool) {
		name := claimName(pod, &volume)
		return demand{
			add: func(probe *corev1.Pod) { probe.Spec.Volumes = append(probe.Spec.Volumes, volume) },
			explain: func(before *corev1.Pod, claim *scheduler.NodeClaim, refusal error) Reason {
				before.Spec.Volumes = []corev1.Volume{volume}
				// The error is ignored, since the attempt has just read the same objects.
				places, _ := scheduler.NewVolumeTopology(p.World.Kube).GetRequirements(ctx, before)
				place := lo.FirstOrEmpty(places)
				for _, key := range slices.Sorted(maps.Keys(place)) {
					wanted := place[key]
					if slices.ContainsFunc(offered(claim, key), wanted.Has) {
						continue
					}
					where := "needs " + key + "="
					if key == corev1.LabelTopologyZone {
						where = "is in zone "
					}
					where += listed(slices.Sorted(slices.Values(wanted.Values())))
					return p.unmet(VolumeZone, "the pod's volume "+name+" "+where, wanted, claim)
				}
				return because(Other, "the pod's volume %s cannot be attached: %v", name, refusal).fixedBy("give the pod fewer volumes")
			},
		}, name != ""
	})
}
