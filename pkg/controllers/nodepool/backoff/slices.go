package backoff

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// roundLength covers the NodeClaims that core makes for one batch of pods.
const roundLength = 3 * time.Second

// sliceReport is how many GPU slices one node's device plugin reports, and how many its class says.
type sliceReport struct {
	node        string
	created     time.Time
	has, wanted int64
}

func (r sliceReport) short() bool { return r.has < r.wanted }

func (r sliceReport) cause() string {
	return fmt.Sprintf("node %s reports %d %s where spec.gpu.timeSlices promises %d", r.node, r.has, v1alpha1.ResourceNVIDIAGPU, r.wanted)
}

// decidingReport returns the report that best predicts the GPU slices of the NodePool's next node, or the zero value.
// That is the newest node's report. Among nodes that were bought together, one with all its slices wins, because it
// shows that the device plugin's configuration is right.
func (r *review) decidingReport(ctx context.Context) (sliceReport, error) {
	if r.class.Spec.GPU.Slices() == 1 {
		return sliceReport{}, nil
	}
	reports, err := r.sliceReports(ctx)
	weight := func(report sliceReport) time.Time {
		if report.short() {
			return report.created
		}
		return report.created.Add(roundLength)
	}
	return lo.MaxBy(reports, func(a, b sliceReport) bool {
		// The name keeps the message steady among nodes of one age.
		return weight(a).After(weight(b)) || (weight(a).Equal(weight(b)) && a.node < b.node)
	}), err
}

// sliceReports leaves out nodes that are drifted, being deleted or from an older version of the NodeClass, and those
// whose device plugin has not started.
func (r *review) sliceReports(ctx context.Context) ([]sliceReport, error) {
	claims := &karpv1.NodeClaimList{}
	ofPool := client.MatchingLabels{karpv1.NodePoolLabelKey: r.pool.Name}
	if err := r.Kube.List(ctx, claims, ofPool, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims, %w", err)
	}
	var reports []sliceReport
	hash := r.class.Hash()
	for i := range claims.Items {
		claim := &claims.Items[i]
		drifted := claim.StatusConditions(status.WithObservedOnly()).IsTrue(karpv1.ConditionTypeDrifted)
		current := claim.Annotations[v1alpha1.AnnotationHash] == hash && !drifted
		if claim.Status.NodeName == "" || !claim.DeletionTimestamp.IsZero() || !current {
			continue
		}
		node := &corev1.Node{}
		if err := r.Kube.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, node); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("getting Node %s, %w", claim.Status.NodeName, err)
		}
		gpus, _ := strconv.ParseInt(claim.Labels[v1alpha1.LabelInstanceGPUCount], 10, 32)
		// A GPU that fails leaves allocatable but stays in capacity, and says nothing about the next node.
		if has := node.Status.Capacity[v1alpha1.ResourceNVIDIAGPU]; gpus > 0 && !has.IsZero() {
			reports = append(reports, sliceReport{
				node: node.Name, created: claim.CreationTimestamp.Time, has: has.Value(), wanted: gpus * int64(r.class.Spec.GPU.Slices()),
			})
		}
	}
	return reports, nil
}

// awaitsSlices reports whether a node of a class with time slices is waiting for its device plugin.
func (r *review) awaitsSlices(claim *karpv1.NodeClaim, initialized *status.Condition) bool {
	requested := claim.Spec.Resources.Requests[v1alpha1.ResourceNVIDIAGPU]
	return r.class.Spec.GPU.Slices() > 1 && !requested.IsZero() && lo.FromPtr(initialized).Reason == "ResourceNotRegistered"
}

// addSlices takes the deciding report into account. A report may be given many times.
func (h *History) addSlices(report sliceReport, now time.Time) {
	switch {
	case report.node == "":
	case report.short():
		h.Slices.fail(wholePool, failure{created: report.created, at: now.Truncate(time.Second)}, 1, now)
	case !report.created.Add(roundLength).Before(h.Slices.First):
		// The very node that failed may clear the streak, as a restarted plugin reports again.
		h.Slices = Streak{Since: lo.Latest(h.Slices.Since, report.created), Worked: true}
	}
}
