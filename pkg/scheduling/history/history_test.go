package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
}

var _ = Describe("A NodePool's history", func() {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	inPool := map[string]string{karpv1.NodePoolLabelKey: "web"}
	var h *History
	BeforeEach(func() { h = New(time.Hour) })

	// The readings are ten minutes apart.
	DescribeTable("has the load of the last hour", func(cpus []int64, least, lately, most, swing float64) {
		nodes := []corev1.Node{{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: inPool}}}
		for i, cpu := range cpus {
			requests := corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(fmt.Sprint(cpu))}}
			pods := []corev1.Pod{{Spec: corev1.PodSpec{NodeName: "a", Containers: []corev1.Container{{Resources: requests}}}}}
			h.NotePods(start.Add(time.Duration(i)*10*time.Minute), nodes, pods)
		}
		p := h.Pool("web")
		Expect([]float64{p.Least.CPUs, p.Lately.CPUs, p.Most.CPUs, p.Swing.CPUs}).To(Equal([]float64{least, lately, most, swing}))
		Expect(h.Pool("other").Most).To(BeZero())
	},
		Entry("as it grows", []int64{1, 2, 3, 4}, 1.0, 3.0, 4.0, 0.0),
		Entry("with no swing for a rise and a fall", []int64{1, 9, 9, 2}, 1.0, 2.0, 9.0, 0.0),
		Entry("with a swing for a fall that came back", []int64{9, 2, 7, 3}, 2.0, 3.0, 9.0, 5.0),
		Entry("and no more", []int64{9, 1, 5, 5, 5, 5, 5, 5, 5}, 5.0, 5.0, 5.0, 0.0),
	)

	claim := func(name string, created time.Time, boot time.Duration) karpv1.NodeClaim {
		c := karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{UID: types.UID(name), Labels: inPool}}
		c.CreationTimestamp = metav1.NewTime(created)
		c.Spec.NodeClassRef = &karpv1.NodeClassReference{Group: v1alpha1.Group, Kind: v1alpha1.Kind}
		c.Status.NodeName, c.Status.ProviderID = name, name
		conditions := c.StatusConditions(status.WithClock(clocktesting.NewFakeClock(created.Add(boot))))
		conditions.SetTrue(karpv1.ConditionTypeRegistered)
		if boot > 0 {
			conditions.SetTrue(karpv1.ConditionTypeInitialized)
		}
		return c
	}

	DescribeTable("makes a node due in time for a replacement and a removal", func(boot, removal, window time.Duration) {
		if removal > 0 {
			leaving := claim("old", start, boot)
			leaving.DeletionTimestamp = new(metav1.NewTime(start))
			h.NoteNodeClaims(start, []karpv1.NodeClaim{leaving})
			h.NoteNodeClaims(start.Add(removal), nil)
		}
		claims := []karpv1.NodeClaim{claim("a", start, boot)}
		pool := &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		hour := h.Pool("web").PaidHours(clocktesting.NewFakeClock(start), pool, &v1alpha1.UpCloudNodeClass{}, claims)["a"]
		Expect(hour.Until).To(Equal(start.Add(time.Hour)))
		Expect(hour.Until.Sub(hour.Due)).To(Equal(window))
	},
		func(boot, removal, _ time.Duration) string {
			return fmt.Sprintf("after a boot of %s and a removal of %s", boot, removal)
		},
		Entry(nil, time.Duration(0), time.Duration(0), 270*time.Second),
		Entry(nil, 40*time.Second, 20*time.Second, 2*time.Minute),
		Entry(nil, 8*time.Minute, 5*time.Minute, 14*time.Minute),
		// A reboot has made the first look long, and a PodDisruptionBudget the second.
		Entry(nil, 5*time.Hour, 3*time.Hour, 18*time.Minute+30*time.Second),
	)
})
