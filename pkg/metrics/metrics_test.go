package metrics_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/metrics"
)

func TestMetrics(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Metrics")
}

var _ = It("The manual has a row for each metric, and no others", func() {
	var declared []string
	for _, metric := range metrics.Descriptions {
		declared = append(declared, fmt.Sprintf("| `%s` | %s | %s |", metric.Name, strings.Join(metric.Labels, ", "), metric.Help))
	}
	Expect(declared).NotTo(BeEmpty())
	manual, err := os.ReadFile("../../docs/reference/metrics.md")
	Expect(err).NotTo(HaveOccurred())
	lines := strings.Split(string(manual), "\n")
	rows := lo.Filter(lines, func(line string, _ int) bool { return strings.HasPrefix(line, "| `karpenter_") })
	Expect(rows).To(ConsistOf(declared))
})
