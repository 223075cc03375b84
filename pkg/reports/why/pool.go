package why

import (
	"cmp"
	"context"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
)

// Codes for why a NodePool can take no pod at all.
const (
	OtherProvider Code = "OtherProvider"
	Static        Code = "Static"
	NotReady      Code = "NotReady"
)

// Verdict says whether a NodePool would buy a node for a pod.
type Verdict string

// The verdicts. Maybe means that UpCloud has been refusing the class's launches, and the class's status does not say
// which.
const (
	Yes   Verdict = "yes"
	No    Verdict = "no"
	Maybe Verdict = "maybe"
)

// PoolAnswer is the one thing that rules a NodePool out, or what it would buy for the pod alone.
type PoolAnswer struct {
	NodePool string  `json:"nodePool"`
	Verdict  Verdict `json:"verdict"`
	Reason
	// Meant is false for a NodePool that the pod does not seem to belong in, by its selectors and tolerations.
	Meant       bool    `json:"meant"`
	Plan        string  `json:"plan,omitempty"`
	Zone        string  `json:"zone,omitempty"`
	HourlyPrice float64 `json:"hourlyPrice,omitempty"`
}

func no(reason Reason) PoolAnswer { return PoolAnswer{Verdict: No, Reason: reason} }

// Pools says what each NodePool would do for a pod that needs a new node. Unlike Pod and Node, it can be called
// repeatedly on one World.
func (c Config) Pools(ctx context.Context, pod *corev1.Pod) ([]PoolAnswer, error) {
	e, err := c.newExplainer(ctx)
	if err != nil {
		return nil, err
	}
	return e.askPools(ctx, pod, "")
}

// askPools answers for each NodePool, as if the named node were gone. The likeliest cause comes first.
func (e *explainer) askPools(ctx context.Context, pod *corev1.Pod, without string) ([]PoolAnswer, error) {
	snapshot, err := e.World.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	answers := []PoolAnswer{}
	for _, pool := range e.pools {
		answer, err := e.askPool(ctx, snapshot, pool, pod, without)
		if err != nil {
			return nil, err
		}
		answers = append(answers, answer)
	}
	sortByRelevance(answers)
	return answers, nil
}

func (e *explainer) askPool(
	ctx context.Context, snapshot *packing.Snapshot, pool *karpv1.NodePool, pod *corev1.Pod, without string,
) (PoolAnswer, error) {
	class := e.classes[v1alpha1.ClassNameOf(pool)]
	p := &poolExplainer{explainer: e, snapshot: snapshot.Awake(), pool: pool, class: class, without: e.providerIDOf(without)}
	answer, err := p.answer(ctx, pod)
	if err = cmp.Or(p.failure, err); err != nil {
		return PoolAnswer{}, fmt.Errorf("trying NodePool %s, %w", pool.Name, err)
	}
	answer.NodePool, answer.Meant = pool.Name, meantFor(pod, pool)
	return answer, nil
}

// answer says whether the NodePool would buy a node for the pod. It reports a mismatch with the pod before a shortage
// of stock, quota or limits, since waiting would not fix a mismatch.
func (p *poolExplainer) answer(ctx context.Context, pod *corev1.Pod) (PoolAnswer, error) {
	if reason, closed := p.closed(); closed {
		return no(reason), nil
	}
	// This needs no scheduler, which matters where many NodePools have taints.
	if taint, barred := barringTaint(pod, p.pool); barred {
		return no(because(Taint, "the pod does not tolerate the taint %s", taint.ToString()).
			fixedBy("if it belongs on these nodes, give it the toleration {key: %s, operator: Exists, effect: %s}", taint.Key,
				taint.Effect)), nil
	}
	var err error
	if p.plans, err = p.World.Cloud.GetInstanceTypes(ctx, p.pool); err != nil {
		return no(because(NotReady, "its plans cannot be listed: %v", err).fixedBy("run `controller check`")), nil
	}
	fitting, refusal := p.attempt(ctx, pod, withDaemonSets)
	if refusal != nil {
		return no(p.mismatch(ctx, pod, refusal)), nil
	}
	if now, hours := p.World.Clock.Now(), timetable.Of(p.pool); hours.Asleep(now) {
		return no(p.asleep(&packing.AsleepError{Pool: p.pool.Name, Period: hours.Next(now)})), nil
	}
	return p.supply(ctx, pod, fitting)
}

// closed finds why Karpenter core's scheduler skips the NodePool for every pod.
func (p *poolExplainer) closed() (Reason, bool) {
	ref := p.pool.Spec.Template.Spec.NodeClassRef
	ready := condition(p.pool, status.ConditionReady)
	switch {
	case !v1alpha1.IsNodeClassRef(ref):
		reason := because(OtherProvider, "its nodeClassRef is a %s of %s, which this provider does not act on", ref.Kind, ref.Group)
		reason.Fix = lo.FirstOrEmpty(mistakes.InClassRef(p.pool, nil)).Fix
		return reason, true
	case !p.pool.DeletionTimestamp.IsZero():
		return because(NotReady, "it is being deleted").fixedBy("create it again once it has gone"), true
	case p.pool.Spec.Replicas != nil:
		return because(Static, "it is static: it keeps %s, and buys none for pods", advice.Count(int(*p.pool.Spec.Replicas), "node")).
			fixedBy("raise its replicas, or add a NodePool that has none"), true
	case p.class == nil:
		nearest := advice.Nearest(ref.Name, lo.Keys(p.classes))
		return because(NotReady, "its %s %s does not exist", v1alpha1.Kind, ref.Name).
			fixedBy("create it, or correct nodeClassRef.name%s", prefixed(" to ", nearest)), true
	case ready.IsTrue():
		return Reason{}, false
	}
	for _, name := range v1alpha1.ReadyConditions() {
		if fault := condition(p.class, name); fault.IsFalse() {
			return because(NotReady, "its %s %s is not ready: %s", v1alpha1.Kind, ref.Name, fault.Message).
				fixedBy("see `kubectl describe ucnc %s`", ref.Name), true
		}
	}
	if invalid := condition(p.pool, karpv1.ConditionTypeValidationSucceeded); invalid.IsFalse() {
		return because(NotReady, "it is not valid: %s", invalid.Message).fixedBy("correct the NodePool"), true
	}
	return because(NotReady, "it is not ready: %s", cmp.Or(ready.Message, "no controller has acted on it")).
		fixedBy("run `controller check`"), true
}
