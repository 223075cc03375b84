package main

import (
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestLineLength(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Line length")
}

var _ = Describe("The check of line length", func() {
	old := strings.Repeat("o", 150)
	scan := func(path, line string) []longLine {
		GinkgoHelper()
		lines, err := longLines(fstest.MapFS{path: {Data: []byte("package a\n" + line + "\n")}})
		Expect(err).NotTo(HaveOccurred())
		return lines
	}
	check := func(path, line string) []longLine {
		return unexcused(scan(path, line), strings.Fields(excuses(scan("test/old_test.go", old))))
	}

	DescribeTable("refuses", func(path, line string) {
		Expect(check(path, line)).To(ConsistOf(Satisfy(func(l longLine) bool { return l.path == path && l.number == 2 })))
	},
		Entry("141 columns, of which a tab is four", "pkg/a.go", "\t"+strings.Repeat("x", 137)),
		Entry("a new line in an old test", "test/old_test.go", old+"x"),
		Entry("an excused line in shipped code", "pkg/a.go", old),
	)

	DescribeTable("passes", func(path, line string) { Expect(check(path, line)).To(BeEmpty()) },
		Entry("140 columns", "pkg/a.go", "\t"+strings.Repeat("é", 136)),
		Entry("an old line that has moved", "pkg/a_test.go", "\t"+old),
		Entry("a marker", "pkg/a.go", "\t// +kubebuilder:"+old),
		Entry("a tag", "pkg/a.go", "\tName string `json:\""+old+"\"`"),
		Entry("a generated file", "pkg/zz_generated.deepcopy.go", old),
		Entry("an unpacked release", ".cache/released/pkg/a.go", old+"x"),
	)
})
