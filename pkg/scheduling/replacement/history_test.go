package replacement

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestReplacement(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Replacement")
}

var _ = Describe("A NodePool's history", func() {
	start := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(minute int) time.Time { return start.Add(time.Duration(minute) * time.Minute) }

	DescribeTable("rests the nodes that may follow from splits at minutes 0 and 20", func(created, now int, allowed bool) {
		h := &history{rest: 30 * time.Minute}
		h.began(at(0))
		h.began(at(20))
		Expect(h.allows(at(created), at(now))).To(Equal(allowed))
	},
		Entry("not an older one", -1, 21, true),
		Entry("a replacement of the first", 0, 21, false),
		Entry("until it has had its rest", 0, 30, true),
		Entry("one bought later for a pod that was left over", 24, 40, false),
		Entry("not one bought long after", 60, 61, true),
	)
})
