package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = It("check -f finds an IP filter that nodes cannot pass, and only warns if it cannot see whether any have", func() {
	managed := laptop().AddUKSCluster(simulator.UKSCluster{IPFilter: []string{"192.0.2.7"}})
	manifest := file("{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: uks}, spec: {bootstrap: {uks: {clusterID: " + managed.UUID + "}}}}")
	Expect(passingCheck("-f", manifest)).To(reports("NodeClass uks", "warning", "admits only 192.0.2.7"))

	withoutCRDs.use()
	Expect(failingCheck("-f", manifest)).To(And(
		reports("NodeClass uks", "failed", "upctl kubernetes modify"), Not(reports("NodeClass uks", "warning", "192.0.2.7"))))
})
