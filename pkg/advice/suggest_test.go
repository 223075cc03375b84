package advice_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
)

func TestAdvice(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Advice")
}

var _ = DescribeTable("Nearest", func(name, want string) {
	Expect(advice.Nearest(name, []string{"de-fra1", "fi-hel1", "fi-hel2"})).To(Equal(want))
},
	Entry("another case", "FI-HEL2", "fi-hel2"),
	Entry("a missing letter", "de-fr1", "de-fra1"),
	Entry("a tie goes to the first", "fi-hel", "fi-hel1"),
	Entry("nothing alike", "us-east-1", ""),
	Entry("nothing", "", ""),
)
