package why

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/evacuation"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Codes for timetables, evacuations and handovers.
const (
	Asleep            Code = "Asleep"
	Timetable         Code = "Timetable"
	Evacuation        Code = "Evacuation"
	StartsFirst       Code = "StartsFirst"
	SuccessorNotReady Code = "SuccessorNotReady"
)

func (e *explainer) asleep(sleep *packing.AsleepError) Reason {
	until := e.World.Clock.Now().Add(2 * time.Hour).UTC().Format(time.RFC3339)
	return because(Asleep, "%v", sleep).
		fixedBy("to wake it now: kubectl annotate --overwrite nodepool %s %s=%s", sleep.Pool, v1alpha1.AnnotationAwakeUntil, until)
}

// timetable says what the NodePool's timetable means for the node, if it has one.
func (s *nodeExplainer) timetable() (_ []Reason, asleep bool) {
	if s.pool == nil {
		return nil, false
	}
	hours, now := timetable.Of(s.pool), s.World.Clock.Now()
	switch {
	case hours.Err != nil:
		cause, fix := advice.Of(hours.Err, "")
		return []Reason{because(Timetable, "on NodePool %s, %s", s.pool.Name, cause).fixedBy("%s", fix)}, false
	case hours.BilledHours() == 0:
		return nil, false
	case !hours.Asleep(now):
		return []Reason{because(Timetable, "NodePool %s is awake until %s, and its nodes go then", s.pool.Name,
			s.when(hours.Next(now).End))}, false
	}
	if s.node != nil {
		if protection := packing.KeptAwakeBy(s.node, s.pods, s.World.Clock); protection != "" {
			return []Reason{because(Asleep, "NodePool %s is asleep, and the node stays only for %s", s.pool.Name, protection).
				fixedBy("wait for that to end, or remove the annotation")}, true
		}
	}
	return []Reason{because(Asleep, "NodePool %s is asleep, so the node is about to be deleted", s.pool.Name).
		fixedBy("if it is still there in a few minutes, run `controller check`")}, true
}

// evacuated reports the controller's own account of a Node that a user wants emptied. The Node may be nil.
func evacuated(node *corev1.Node) []Reason {
	if node == nil || !v1alpha1.IsEvacuated(node) {
		return nil
	}
	state := evacuation.StateOf(node)
	reason := because(Evacuation, "it is being evacuated (%s): %s", state.Stage, state.Message).fixedBy("%s", state.Fix)
	switch state.Stage {
	case "":
		reason = because(Evacuation, "it is to be evacuated, and the controller has not begun").
			fixedBy("if that lasts, run `controller check`")
	case evacuation.Empty:
		reason = because(Evacuation, "it has been evacuated, and is still billed: %s", state.Message).
			fixedBy("`controller check` says how to remove it")
	}
	return []Reason{reason}
}

// handovers describes the node's pods that get, await or have failed to get a successor before their eviction.
func (s *nodeExplainer) handovers(ctx context.Context) []Reason {
	var reasons []Reason
	var planned []*corev1.Pod
	for _, pod := range s.pods {
		switch retry := handover.RecordOf(pod).RetryAt(); {
		case handover.UnderWay(pod):
			reasons = append(reasons, because(StartsFirst, "pod %s keeps running until its Deployment's new pod is ready", nameOf(pod)))
		case !s.World.Starter.Applies(ctx, pod):
		case s.World.Clock.Now().Before(retry):
			reasons = append(reasons, because(SuccessorNotReady, "pod %s is not moved by choice before %s, as %v",
				nameOf(pod), s.when(retry), handover.ErrGivenUp).
				fixedBy("see why a new pod does not start, or raise the Deployment's progressDeadlineSeconds; "+
					"to try at once, remove the pod's annotation %s", v1alpha1.AnnotationHandover))
		default:
			planned = append(planned, pod)
		}
	}
	if len(planned) > 0 {
		reasons = append(reasons, because(StartsFirst, "when it is drained, a new pod is started first for %s", namesOf(planned)))
	}
	return reasons
}

func failedHandover(reasons []Reason) bool {
	return lo.ContainsBy(reasons, func(reason Reason) bool { return reason.Code == SuccessorNotReady })
}
