package compat_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/compat"
)

var _ = Describe("The chart", func() {
	// These specs render a copy. Making it shows go test which files helm reads, so that no stale result is cached.
	var source string
	var released compat.Schema

	BeforeEach(func() {
		source, released = GinkgoT().TempDir(), lo.Must(snapshot.Schema(compat.ChartSchemaFile))
		Expect(os.CopyFS(filepath.Join(source, "charts", "karpenter"), os.DirFS(filepath.Join(checkout, "charts", "karpenter")))).To(Succeed())
	})

	It("accepts all that the release's did", func() {
		Expect(snapshot.Narrowed(compat.ChartSchemaFile, lo.Must(compat.ChartSchema(source)))).To(BeEmpty())
	})

	It("acts on every value that the release's acted on", func(ctx context.Context) {
		effective, err := compat.ChartEffects(ctx, source, released)
		Expect(err).NotTo(HaveOccurred())
		Expect(snapshot.Lost(compat.ChartEffectsFile, effective)).To(BeEmpty())
	})

	It("would fail the check if its templates ignored a value", func(ctx context.Context) {
		for _, path := range lo.Must(filepath.Glob(filepath.Join(source, "charts", "karpenter", "templates", "*"))) {
			template := strings.ReplaceAll(string(lo.Must(os.ReadFile(path))), ".Values.priorityClassName", `"fixed"`)
			Expect(os.WriteFile(path, []byte(template), 0o600)).To(Succeed())
		}
		two := lo.PickByKeys(released, []string{"values.priorityClassName", "values.replicas"})
		Expect(compat.ChartEffects(ctx, source, two)).To(ConsistOf("replicas"))
	})
})
