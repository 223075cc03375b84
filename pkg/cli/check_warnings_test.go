package cli_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("check finds the mistakes of pools and classes and their spent caps, with the account and without", func(ctx context.Context) {
	laptop()
	api := withCRDs.use()
	const premium = "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium]}"
	manifests := class("") + "---\n{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: hasty}, spec: {zones: [FI-HEL1], " +
		"loginUser: {sshKeys: [~/.ssh/id_rsa.pub]}, storage: {template: t}}}\n"
	addPool := func(metadata, kind, requirements string) {
		manifests += fmt.Sprintf("---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {%s}, spec: {template: {spec: {requirements: [%s], "+
			"nodeClassRef: {group: karpenter.k8s.upcloud, kind: %s, name: web}}}}}\n", metadata, requirements, kind)
	}
	addPool("name: fine", "UpCloudNodeClass", premium)
	addPool("name: label", "UpCloudNodeClass", premium+", {key: karpenter.k8s.aws/instance-category, operator: In, values: [c]}")
	addPool("name: value", "UpCloudNodeClass", "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [premium, startr]}")
	addPool("name: kind", "EC2NodeClass", premium)
	addPool("name: general", "UpCloudNodeClass", "")
	for name, limit := range map[string]string{"unread": "0,50", "spent": "0.50", "roomy": "0.50"} {
		addPool(fmt.Sprintf("name: %s, annotations: {karpenter.k8s.upcloud/max-hourly-cost: %q}", name, limit), "UpCloudNodeClass", premium)
	}
	Expect(api.Apply(ctx, manifests+`---
{apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: dear, labels: {karpenter.sh/nodepool: spent}, annotations: {karpenter.k8s.upcloud/hourly-price: "0.499"}},
 spec: {requirements: [], nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}}}`)).To(Succeed())
	Expect(api.Kubectl(ctx, "patch", "nodeclaim/dear", "--subresource=status", "--type=merge", "-p",
		`{"status": {"providerID": "upcloud:////00000000-0000-4000-8000-000000000001"}}`)).Error().NotTo(HaveOccurred())
	check := func() []finding { return failingCheck("--cluster-name", "prod", "--cluster-zone", "fi-hel1") }
	withoutAccount := SatisfyAll(
		reports("NodeClass hasty", "failed", `write "fi-hel1"`), reports("NodeClass hasty", "failed", "path of a file"),
		reports("NodePool label", "warning", "use karpenter.k8s.upcloud/instance-family"), reports("NodePool kind", "warning", "use the kind UpCloudNodeClass"),
		reports("NodePool unread", "failed", `"0,50"`),
		reports("NodePool general", "warning", "NVIDIA's driver"), Not(reports("NodePool fine", "warning", "")))

	Expect(check()).To(SatisfyAll(withoutAccount, reports("NodePool label", "ok", "cheapest"), reports("NodePool value", "warning", `"starter"`)))
	GinkgoT().Setenv("MAX_HOURLY_COST", "1")
	Expect(check()).To(SatisfyAll(reports("NodePool spent", "warning", "cap of 0.50 EUR an hour and costs 0.499"),
		Not(reports("NodePool roomy", "warning", "")), Not(reports("spend cap", "warning", ""))))
	GinkgoT().Setenv("MAX_HOURLY_COST", "0.5")
	Expect(check()).To(reports("spend cap", "warning", "raise settings.maxHourlyCost"))
	GinkgoT().Setenv("UPCLOUD_TOKEN", "")
	Expect(check()).To(withoutAccount)
})
