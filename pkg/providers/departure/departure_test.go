package departure_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client"
	clientfake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/departure"
)

func TestDeparture(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Departure")
}

var _ = Describe("A node that went", func() {
	now := time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

	DescribeTable("has a cause", func(arrange func(*karpv1.NodeClaim, *karpv1.NodePool), cause string) {
		claim, pool := &karpv1.NodeClaim{}, &karpv1.NodePool{}
		claim.Name, claim.CreationTimestamp = "a", metav1.NewTime(now.Add(-2*time.Hour))
		claim.Labels, claim.Finalizers = map[string]string{karpv1.NodePoolLabelKey: "a"}, []string{karpv1.TerminationFinalizer}
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		arrange(claim, pool)
		Expect(departure.Of(claim, pool, now).Cause).To(HavePrefix(cause))
	},
		Entry(nil, func(*karpv1.NodeClaim, *karpv1.NodePool) {}, "someone deleted"),
		Entry(nil, func(c *karpv1.NodeClaim, _ *karpv1.NodePool) {
			c.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDisruptionReason, "Empty", "")
		}, "it was empty"),
		Entry(nil, func(c *karpv1.NodeClaim, _ *karpv1.NodePool) {
			c.Spec.ExpireAfter = karpv1.MustParseNillableDuration("2h")
		}, "it expired after 2h"),
		Entry(nil, func(c *karpv1.NodeClaim, _ *karpv1.NodePool) {
			c.Spec.ExpireAfter = karpv1.MustParseNillableDuration("3h")
		}, "someone deleted"),
		Entry(nil, func(c *karpv1.NodeClaim, _ *karpv1.NodePool) { c.Status.Conditions = nil },
			"it was deleted before its server had joined"),
		Entry(nil, func(_ *karpv1.NodeClaim, p *karpv1.NodePool) { p.DeletionTimestamp = new(metav1.NewTime(now)) },
			"its NodePool was deleted"),
		Entry(nil, func(c *karpv1.NodeClaim, _ *karpv1.NodePool) {
			kube := clientfake.NewClientBuilder().WithObjects(c).Build()
			Expect(departure.Delete(context.Background(), kube, c, "it slept")).To(Succeed())
			Expect(kube.Get(context.Background(), client.ObjectKeyFromObject(c), c)).To(Succeed())
			Expect(c.DeletionTimestamp).NotTo(BeNil())
		}, "it slept"),
	)

	It("is kept once, until newer ones push it out, even after the record was spoiled", func(ctx context.Context) {
		maps := fake.NewClientset(&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter", Name: departure.ConfigMap}, Data: map[string]string{"nodes.json": "{"},
		}).CoreV1().ConfigMaps("karpenter")
		entries := lo.Times(departure.Kept+5, func(i int) departure.Entry {
			return departure.Entry{NodeClaim: fmt.Sprint(i), Created: now, Deleted: now}
		})
		Expect(departure.Add(ctx, maps, entries[:10])).To(Succeed())
		Expect(departure.Read(ctx, maps)).To(Equal(entries[:10]))
		Expect(departure.Add(ctx, maps, entries[8:])).To(Succeed())
		Expect(departure.Read(ctx, maps)).To(Equal(entries[5:]))
	})
})
