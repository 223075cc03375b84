package docs

import (
	"go/constant"
	"go/types"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/tools/go/packages"
)

// constants returns the values of a package's exported string constants. It asks the compiler, so neither the file that
// a constant is in nor the way it is written matters.
func constants(folder string, wanted func(*types.Const) bool) []string {
	GinkgoHelper()
	loaded, err := packages.Load(&packages.Config{Mode: packages.NeedTypes, Dir: root}, "./"+folder)
	Expect(err).NotTo(HaveOccurred())
	Expect(loaded).To(ConsistOf(HaveField("Errors", BeEmpty())))
	var values []string
	scope := loaded[0].Types.Scope()
	for _, name := range scope.Names() {
		c, ok := scope.Lookup(name).(*types.Const)
		if ok && c.Exported() && c.Val().Kind() == constant.String && wanted(c) {
			values = append(values, constant.StringVal(c.Val()))
		}
	}
	return values
}

func named(prefixes ...string) func(*types.Const) bool {
	return func(c *types.Const) bool {
		return lo.SomeBy(prefixes, func(prefix string) bool { return strings.HasPrefix(c.Name(), prefix) })
	}
}

// unmentioned returns the terms that a page does not have in code style.
func unmentioned(page string, terms []string) []string {
	GinkgoHelper()
	text := read(page)
	return lo.Reject(terms, func(term string, _ int) bool { return strings.Contains(text, "`"+term+"`") })
}
