package replacement

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/google/uuid"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
	terminatorevents "sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator/events"
	"sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/state/nodepoolbackoff"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// NewQueue returns core's queue, made to wait for handovers, and to evict the large pods of a move just before core
// drains the others.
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
	// done has the commands of the queue that are prepared.
	done []uuid.UUID
}

func (l *leading) Delete(ctx context.Context, claim client.Object, options ...client.DeleteOption) error {
	commands := l.queue.GetCommands()
	if command, found := lo.Find(commands, func(command *disruption.Command) bool {
		return slices.Contains(claimNames(command.Candidates), claim.GetName())
	}); found {
		if err := l.prepare(ctx, command, commands); err != nil {
			return err
		}
	}
	return l.Client.Delete(ctx, claim, options...)
}

// prepare lets none of a command's NodeClaims be deleted until all of them can be, since a deletion cannot be undone.
func (l *leading) prepare(ctx context.Context, command *disruption.Command, queued []*disruption.Command) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.done = lo.Intersect(l.done, lo.Map(queued, func(command *disruption.Command, _ int) uuid.UUID { return command.ID }))
	if slices.Contains(l.done, command.ID) {
		return nil
	}
	pods, err := stateNodes(command.Candidates).Pods(ctx, l.Client)
	if err != nil {
		return err
	}
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsReschedulable(pod) })
	leads := packing.Leads(pods)
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(leads[b.UID], leads[a.UID]) })
	if err := l.handOver(ctx, command, pods); err != nil {
		return err
	}
	l.done = append(l.done, command.ID)
	if command.ConsolidationType() == moveType {
		l.lead(ctx, command, pods[:len(leads)])
	}
	return nil
}

// handOver fails while a pod waits for its successor. If one did not come, it ends a command that is optional.
func (l *leading) handOver(ctx context.Context, command *disruption.Command, pods []*corev1.Pod) (waiting error) {
	// These commands are never given up, so their handovers are left to the drain.
	if command.Reason() == karpv1.DisruptionReasonUnhealthy || command.Decision() == disruption.TerminateFirstDecision {
		return nil
	}
	forced := command.Class() == disruption.EventualDisruptionClass && command.Candidates[0].NodeClaim.Spec.TerminationGracePeriod != nil
	for _, pod := range pods {
		switch err := l.planner.Starter.Prepare(ctx, pod); {
		case !errors.Is(err, handover.ErrGivenUp):
			waiting = cmp.Or(waiting, err)
		case !forced:
			return disruption.NewUnrecoverableError(fmt.Errorf("keeping pod %s, as %w", klog.KObj(pod), err))
		}
	}
	return waiting
}

// lead leaves any pod that it cannot evict to core's drain.
func (l *leading) lead(ctx context.Context, command *disruption.Command, pods []*corev1.Pod) {
	for _, pod := range pods {
		// Core drains critical pods last, as the others may need them to shut down.
		critical := slices.Contains([]string{"system-cluster-critical", "system-node-critical"}, pod.Spec.PriorityClassName)
		if critical || !podutils.IsEvictable(pod, l.planner.Clock, l.recorder) {
			continue
		}
		if err := handover.Evict(ctx, l.Client, pod); err != nil {
			log.FromContext(ctx).V(1).Info("leaving a large pod to the drain", "Pod", klog.KObj(pod), "error", err.Error())
			continue
		}
		l.recorder.Publish(terminatorevents.EvictPod(pod, string(command.Reason())))
	}
}
