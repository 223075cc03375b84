package why_test

import (
	"os"
	"path/filepath"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
)

var _ = It("has each reason in the manual", func() {
	var codes []string
	for _, path := range lo.Must(filepath.Glob("*.go")) {
		for _, match := range regexp.MustCompile(`(?m) Code = "(\w+)"$`).FindAllStringSubmatch(string(lo.Must(os.ReadFile(path))), -1) {
			codes = append(codes, match[1])
		}
	}
	Expect(codes).To(ContainElements("TooLarge", "PaidHour"))
	manual := string(lo.Must(os.ReadFile("../../../docs/reference/why.md")))
	Expect(lo.Reject(codes, func(code string, _ int) bool { return regexp.MustCompile("`" + code + "`").MatchString(manual) })).To(BeEmpty())
})
