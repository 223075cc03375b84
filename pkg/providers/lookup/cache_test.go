package lookup_test

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
)

func TestLookup(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lookup")
}

var _ = Describe("A cache", func() {
	var (
		clock *clocktesting.FakeClock
		cache *lookup.Cache[string]
		fetch func() (string, error)
	)
	BeforeEach(func(ctx SpecContext) {
		clock, fetch = clocktesting.NewFakeClock(time.Now()), func() (string, error) { return "first", nil }
		cache = lookup.New(clock, func(context.Context, string) (string, error) { return fetch() })
		Expect(cache.Get(ctx, "key", time.Minute)).To(Equal("first"))
		clock.Step(time.Minute)
	})

	It("gives a young enough answer during another caller's refresh", func(ctx SpecContext) {
		fetch = func() (string, error) { //nolint:unparam // the signature is the variable's
			// A caller that waited for this fetch would end with an error.
			ended, cancel := context.WithCancel(ctx)
			cancel()
			Expect(cache.Recent(ended, "key", time.Hour)).To(Equal("first"))
			return "second", nil
		}
		Expect(cache.Recent(ctx, "key", time.Second)).To(Equal("second"))
	})

	It("falls back to the last good answer only when asked to", func(ctx SpecContext) {
		fetch = func() (string, error) { return "", errors.New("down") }
		Expect(cache.Recent(ctx, "key", time.Second)).To(Equal("first"))
		Expect(cache.Get(ctx, "key", time.Second)).Error().To(MatchError("down"))
		Expect(cache.Recent(ctx, "other", time.Second)).Error().To(MatchError("down"))
	})

	It("does not fetch for a peek", func() {
		value, _ := cache.Peek("key", time.Hour)
		Expect(value).To(Equal("first"))
		_, found := cache.Peek("key", time.Second)
		Expect(found).To(BeFalse())
	})
})
