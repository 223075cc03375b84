package replacement

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

var _ = DescribeTable("After a refusal, consolidation tries", func(refused, next []int) {
	all := lo.Map([]string{"a", "b", "a", "a", "b", "a"}, func(pool string, _ int) *disruption.Candidate {
		return &disruption.Candidate{NodePool: &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: pool}}}
	})
	left := untried(all, lo.Map(refused, func(i, _ int) *disruption.Candidate { return all[i] }))
	Expect(lo.Map(left, func(candidate *disruption.Candidate, _ int) int { return lo.IndexOf(all, candidate) })).To(Equal(next))
},
	Entry("the NodePool's later nodes, and those of the others", []int{2}, []int{1, 3, 4, 5}),
	Entry("fewer of a group", []int{0, 1, 2, 3}, []int{0, 1, 2}),
	Entry("one of a pair", []int{0, 1}, []int{0}),
)
