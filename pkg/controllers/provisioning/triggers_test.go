package provisioning_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/provisioning"
)

// batchClock ends each batch at once. Its other timers, such as that of the wait for a trigger, fire only if idle is set.
type batchClock struct {
	*clocktesting.FakeClock
	idle bool
}

const batchDuration = time.Millisecond

func (c batchClock) NewTimer(d time.Duration) clock.Timer {
	timer := c.FakeClock.NewTimer(d)
	if d == batchDuration || c.idle {
		c.Step(d)
	}
	return timer
}

var _ = Describe("Triggers", func() {
	ctx := coreoptions.ToContext(context.Background(), &coreoptions.Options{BatchIdleDuration: batchDuration, BatchMaxDuration: time.Hour})
	again := reconcile.Result{RequeueAfter: 10 * time.Second}
	var cluster *state.Cluster
	triggers := func(idle bool) *provisioning.Triggers {
		clk := batchClock{FakeClock: clocktesting.NewFakeClock(time.Now()), idle: idle}
		cluster = state.NewCluster(clk, nil, nil)
		return provisioning.NewTriggers(clk, cluster)
	}

	It("start rounds for a pod that kube-scheduler cannot place", func(SpecContext) {
		t, pod := triggers(false), &corev1.Pod{}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable}}
		Expect(t.Pod(ctx, pod)).To(Equal(again))
		Expect(t.Wait(ctx)).To(BeTrue())
		Expect(cluster.PodAckTime(client.ObjectKeyFromObject(pod))).NotTo(BeZero())
	}, SpecTimeout(time.Minute))

	It("start rounds for a node that is being disrupted", func(SpecContext) {
		t := triggers(false)
		Expect(t.Node(ctx, &corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{karpv1.DisruptedNoScheduleTaint}}})).To(Equal(again))
		Expect(t.Wait(ctx)).To(BeTrue())
	}, SpecTimeout(time.Minute))

	It("start a round on request", func(SpecContext) {
		t := triggers(false)
		t.TriggerReconcile()
		Expect(t.Wait(ctx)).To(BeTrue())
	}, SpecTimeout(time.Minute))

	It("start none for other pods and nodes", func() {
		t := triggers(true)
		Expect(t.Pod(ctx, &corev1.Pod{})).To(BeZero())
		Expect(t.Node(ctx, &corev1.Node{})).To(BeZero())
		Expect(t.Wait(ctx)).To(BeFalse())
	})
})
