package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("why", func() {
	BeforeEach(func() { laptop() })

	DescribeTable("refuses", func(message string, args ...string) { expectFailure(2, message, append([]string{"why"}, args...)...) },
		Entry(nil, "name what to ask about"),
		Entry(nil, "name what to ask about", "web-1"),
		Entry(nil, "name what to ask about", "pod/"),
		Entry(nil, `"service" is not a kind`, "service/web"),
		Entry(nil, "one object at a time", "pod/a", "pod/b"),
		Entry(nil, "give its namespace with -n", "pod/shop/web"),
		Entry(nil, "--namespace", "pod/web", "-n", "a/b"),
	)

	DescribeTable("takes kubectl's forms, and needs a cluster", func(args ...string) {
		expectFailure(1, "this needs the cluster, but no kubeconfig was found", append([]string{"why"}, args...)...)
	},
		Entry(nil, "pod", "web"), Entry(nil, "po/web"), Entry(nil, "Pods/web", "-n", "shop"), Entry(nil, "no/a.b"),
		Entry(nil, "deploy/web"), Entry(nil, "job", "a"), Entry(nil, "nodepool/a"), Entry(nil, "nodeclaim.karpenter.sh/a"),
	)

	It("completes the kinds", func() {
		Expect(completions("why", "no")).To(ContainElements("node/", "nodeclaim/"))
	})
})
