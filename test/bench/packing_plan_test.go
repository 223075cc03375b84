package main

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Bench")
}

var _ = Describe("The rows of packing-plan", func() {
	const output = `goos: linux
BenchmarkPrice/any/small-2      	       1	   1200 ns/op	 1.950 core-x-best	 1.000 x-best	 1.000 x-best-max	 1.000 x-bound
BenchmarkPrice/any/web          	       1	   1200 ns/op	 1.780 core-x-best	 1.110 x-best	 1.110 x-best-max	 1.110 x-bound
BenchmarkPrice/any/services-16  	       1	   1200 ns/op	 2.390 core-x-best	 1.010 x-best	 1.010 x-best-max	 1.020 x-bound
BenchmarkPrice/any/random-2     	       1	   1200 ns/op	 2.000 core-x-best	 1.060 x-best	 1.300 x-best-max	 1.080 x-bound
BenchmarkLimit/any-2            	       1	   1200 ns/op	 198.0 mixes	 1.010 x-best	 1.050 x-best-max
PASS
`

	It("judge each workload and each mean by its own target", func() {
		rows, err := priceRows(parseBenchmarks(output), "any")
		Expect(err).NotTo(HaveOccurred())
		Expect(lo.Map(rows, func(r row, _ int) string { return strings.Fields(r.result)[0] + r.verdict() })).To(
			Equal([]string{"1.000met", "1.110MISSED", "1.010met", "1.040met", "1.060MISSED", "1.300MISSED", "1.050met"}))
	})

	It("are refused if a figure is missing", func() {
		_, err := priceRows(parseBenchmarks(strings.Replace(output, "1.110 x-best\t", "", 1)), "any")
		Expect(err).To(MatchError("BenchmarkPrice/any/web reported no x-best"))
	})
})
