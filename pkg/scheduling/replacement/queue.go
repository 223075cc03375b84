package replacement

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	terminatorevents "sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator/events"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// NewQueue returns core's queue, made to evict the large pods of a move just before core drains the others.
func NewQueue(
	planner *packing.Planner, provisioner *provisioning.Provisioner, recorder events.Recorder, backoff *nodepoolbackoff.State,
) *disruption.Queue {
	kube := &leading{Client: planner.Kube, planner: planner, recorder: recorder}
	kube.queue = disruption.NewQueue(kube, recorder, planner.Cluster, planner.Clock, provisioner, backoff)
	return kube.queue
}

// leading is the queue's client. The queue deletes a command's NodeClaims once they are tainted and the new ones are ready.
type leading struct {
	client.Client
	planner  *packing.Planner
	recorder events.Recorder
	queue    *disruption.Queue

	mu sync.Mutex
	// done has the commands of the queue whose large pods have had their turn.
	done []uuid.UUID
}

func (l *leading) Delete(ctx context.Context, claim client.Object, options ...client.DeleteOption) error {
	l.lead(ctx, claim.GetName())
	return l.Client.Delete(ctx, claim, options...)
}

// lead leaves any pod that it cannot evict to core's drain.
func (l *leading) lead(ctx context.Context, claim string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	commands := l.queue.GetCommands()
	l.done = lo.Intersect(l.done, lo.Map(commands, func(command *disruption.Command, _ int) uuid.UUID { return command.ID }))
	command, found := lo.Find(commands, func(command *disruption.Command) bool {
		return command.ConsolidationType() == moveType && slices.Contains(claimNames(command.Candidates), claim)
	})
	if !found || slices.Contains(l.done, command.ID) {
		return
	}
	l.done = append(l.done, command.ID)
	pods, _ := stateNodes(command.Candidates).Pods(ctx, l.Client)
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
	leads := packing.Leads(pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(leads[b.UID], leads[a.UID]) })
	for _, pod := range pods[:len(leads)] {
		// Core drains critical pods last, as the others may need them to shut down.
		critical := slices.Contains([]string{"system-cluster-critical", "system-node-critical"}, pod.Spec.PriorityClassName)
		if critical || !podutils.IsEvictable(pod, l.planner.Clock, l.recorder) {
			continue
		}
		eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
		if err := l.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction); err != nil {
			log.FromContext(ctx).V(1).Info("leaving a large pod to the drain", "Pod", klog.KObj(pod), "error", err.Error())
			continue
		}
		l.recorder.Publish(terminatorevents.EvictPod(pod, string(command.Reason())))
	}
}
