package lookup_test

import (
	"context"
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

var _ = Describe("Copy", func() {
	// An empty answer stands for a failure.
	refresh := func(ctx context.Context, c *lookup.Copy[string], answers ...string) {
		GinkgoHelper()
		failed := answers[len(answers)-1] == ""
		err := c.Refresh(ctx, func(context.Context) (*string, error) {
			answer := answers[0]
			if answers = answers[1:]; answer == "" {
				return nil, errors.New("no answer")
			}
			return &answer, nil
		})
		Expect(err != nil).To(Equal(failed))
		Expect(answers).To(BeEmpty())
	}

	DescribeTable("changes only on more than one answer", func(ctx context.Context, answers []string, want string) {
		c := &lookup.Copy[string]{}
		refresh(ctx, c, "old", "old")
		refresh(ctx, c, answers...)
		Expect(c.Get()).To(HaveValue(Equal(want)))
		Expect(c.Failure()).To(Succeed())
	},
		Entry("no change", []string{"old"}, "old"), Entry("a failure", []string{""}, "old"),
		Entry("one wrong answer", []string{"odd", "old"}, "old"), Entry("a change that cannot be confirmed", []string{"new", ""}, "old"),
		Entry("a change", []string{"new", "new"}, "new"), Entry("a change after a wrong answer", []string{"odd", "new", "new"}, "new"),
	)

	It("reports UpCloud's own refusal, not the pause that followed it", func(ctx context.Context) {
		c, refusal := &lookup.Copy[string]{}, &upcloud.Error{Kind: upcloud.KindUnavailable, Status: 503}
		for _, err := range []error{refusal, &upcloud.Error{Kind: upcloud.KindThrottled, Unsent: true}} {
			Expect(c.Refresh(ctx, func(context.Context) (*string, error) { return nil, err })).NotTo(Succeed())
		}
		Expect(c.Failure()).To(BeIdenticalTo(refusal))
	})
})
