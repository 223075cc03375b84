package mistakes_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

const ours = v1alpha1.Group + "/instance-"

func TestMistakes(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Mistakes")
}

func parse[T any](text string) *T {
	GinkgoHelper()
	var object T
	Expect(yaml.UnmarshalStrict([]byte(text), &object)).To(Succeed())
	return &object
}

func poolRequiring(requirements string) *karpv1.NodePool {
	return parse[karpv1.NodePool]("spec: {template: {spec: {requirements: [" + requirements + "]}}}")
}

// isOnly matches one mistake whose message matches the pattern, or none if that is empty.
func isOnly(reason mistakes.Reason, pattern string) types.GomegaMatcher {
	if pattern == "" {
		return BeEmpty()
	}
	return HaveExactElements(And(HaveField("Reason", reason), HaveField("Message()", MatchRegexp(pattern))))
}
