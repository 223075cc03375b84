package spend

import (
	"cmp"
	"maps"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
)

// drain tracks which workloads have lost pods from a node that is being deleted. A drain can be blocked for days, and
// without this any pod that is created meanwhile could use the node's allowance. Its maps are replaced, never changed.
type drain struct {
	// firstSeen is zero until the node has been seen with a pod.
	firstSeen, lastSeen time.Time
	staying             map[types.UID]workload
	// lost has the earliest time at which each workload may have lost a pod.
	lost map[workload]time.Time
}

// workload is the same for a pod and the one that is created in its place.
type workload struct{ namespace, kind, name string }

func workloadOf(pod *corev1.Pod) workload {
	owner := lo.FromPtr(metav1.GetControllerOfNoCopy(pod))
	// All ReplicaSets of a Deployment are one workload.
	name := strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	return workload{namespace: pod.Namespace, kind: owner.Kind, name: name}
}

// after returns the drain once the node has been seen with these pods.
func (d drain) after(pods []*corev1.Pod, now time.Time) drain {
	next := drain{firstSeen: d.firstSeen, lastSeen: now, staying: map[types.UID]workload{}, lost: map[workload]time.Time{}}
	for _, pod := range pods {
		if podutils.IsOwnedByDaemonSet(pod) || podutils.IsOwnedByNode(pod) {
			continue
		}
		next.firstSeen = cmp.Or(next.firstSeen, now)
		if podutils.IsActive(pod) {
			next.staying[pod.UID] = workloadOf(pod)
		} else {
			next.lost[workloadOf(pod)] = d.lastSeen
		}
	}
	for uid, owner := range d.staying {
		if !lo.HasKey(next.staying, uid) {
			next.lost[owner] = d.lastSeen
		}
	}
	maps.Copy(next.lost, d.lost)
	return next
}

// explains reports whether a pending pod may have been created in place of one of the node's. Pods may have left before
// firstSeen, so any pod that is created until podWait after it counts.
func (d drain) explains(pod *corev1.Pod) bool {
	created := pod.CreationTimestamp.Time
	if d.firstSeen.IsZero() || created.Before(d.firstSeen.Add(podWait)) {
		return true
	}
	since, lost := d.lost[workloadOf(pod)]
	return lost && !created.Before(since.Add(-evictionLead))
}
