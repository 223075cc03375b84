package metrics

import (
	"context"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics controller")
}

var _ = It("Launch to ready counts each node once", func(ctx context.Context) {
	began := time.Now()
	condition := func(kind string, value metav1.ConditionStatus, after time.Duration) status.Condition {
		return status.Condition{Type: kind, Status: value, LastTransitionTime: metav1.NewTime(began.Add(after))}
	}
	claim := func(conditions ...status.Condition) *karpv1.NodeClaim {
		return &karpv1.NodeClaim{
			Spec:   karpv1.NodeClaimSpec{NodeClassRef: &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind}},
			Status: karpv1.NodeClaimStatus{Conditions: append(conditions, condition(karpv1.ConditionTypeLaunched, metav1.ConditionTrue, 0))},
		}
	}
	ready := condition(karpv1.ConditionTypeInitialized, metav1.ConditionTrue, 90*time.Second)
	rebooted := condition(karpv1.ConditionTypeRebooting, metav1.ConditionFalse, time.Hour)
	history := []*karpv1.NodeClaim{claim(), claim(), claim(ready), claim(ready), claim(rebooted), claim(rebooted, ready)}
	for i := range len(history) - 1 {
		new(Controller).timeLaunch(ctx, event.UpdateEvent{ObjectOld: history[i], ObjectNew: history[i+1]}, nil)
	}
	var written dto.Metric
	Expect(metrics.LaunchToReady.(prometheus.Metric).Write(&written)).To(Succeed())
	Expect(written.GetHistogram().GetSampleSum()).To(Equal(90.0))
})
