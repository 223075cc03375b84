package spend_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
)

func TestSpend(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Spend")
}

func poolCap(text string) spend.Cap {
	return spend.PoolCap(&karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{v1alpha1.AnnotationMaxHourlyCost: text}}})
}

var _ = Describe("A cap", func() {
	It("is a plain decimal, of which 0 is one", func() {
		for text, hourly := range map[string]float64{"0": 0, "0.50": 0.5, ".5": 0.5, "12": 12} {
			Expect(poolCap(text)).To(Equal(spend.Cap{Set: true, Hourly: hourly}), text)
		}
	})

	It("is absent without the annotation or the setting", func() {
		Expect(spend.PoolCap(&karpv1.NodePool{})).To(BeZero())
		Expect(spend.ClusterCap("")).To(BeZero())
	})

	It("leaves nothing if it cannot be read, and names the field and the fix", func() {
		for _, text := range []string{"", " 1", "1\n", "NaN", "Inf", "-1", "+1", "0,50", "€1", "1 EUR", "1e999", "1e2", "0x10", "1_000", "500m", strings.Repeat("9", 100_000)} {
			unreadable := poolCap(text)
			Expect(unreadable.Err).To(MatchError(MatchRegexp(`^the annotation \S+/max-hourly-cost of NodePool web is .{2,50}, which cannot be read.*such as "0.50"$`)), "%.20s", text)
			Expect(spend.Budget{Cap: unreadable}.Left()).To(BeZero())
		}
		Expect(spend.ClusterCap("0,50").Err).To(MatchError(HavePrefix("MAX_HOURLY_COST")))
	})
})

var _ = DescribeTable("A cap of 0.3 with 0.2 spent", func(price float64, fits bool) {
	Expect(spend.Budget{Cap: spend.Cap{Set: true, Hourly: 0.3}, Rate: 0.2}.Fits(price)).To(Equal(fits))
},
	Entry("has room for a server that fills it exactly", 0.1, true),
	Entry("has none for the least bit more", 0.10001, false),
)
