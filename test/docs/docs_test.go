// Package docs checks the manual against the code.
package docs

import (
	"context"
	"flag"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

const root = "../.."

func TestDocs(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Docs")
}

func read(path ...string) string {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(append([]string{root}, path...)...))
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

func pages() []string {
	GinkgoHelper()
	all := []string{"README.md", "CONTRIBUTING.md", "SECURITY.md"}
	Expect(fs.WalkDir(os.DirFS(root), "docs", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, ".md") {
			all = append(all, path)
		}
		return err
	})).To(Succeed())
	return all
}

// captures returns the first group of each match.
func captures(pattern, text string) []string {
	return lo.Map(regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1), func(match []string, _ int) string { return match[1] })
}

// firstColumn returns what is in code style in the first column of the tables under a heading.
func firstColumn(page, heading string) []string {
	_, section, _ := strings.Cut(read(page), "# "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n#")
	return captures("`([^`]+)`", strings.Join(captures(`(?m)^\|([^|]*)\|`, section), " "))
}

// expectTarget checks that a file exists, and that it has a heading for the anchor if there is one.
func expectTarget(from, target, anchor string) {
	GinkgoHelper()
	Expect(filepath.Join(root, target)).To(BeAnExistingFile(), "%s points to %s", from, target)
	if anchor != "" {
		anchors := lo.Map(captures(`(?m)^#+ (.*)$`, strings.ToLower(read(target))), func(heading string, _ int) string {
			return strings.ReplaceAll(regexp.MustCompile(`[^a-z0-9 _-]`).ReplaceAllString(heading, ""), " ", "-")
		})
		Expect(anchors).To(ContainElement(anchor), "%s points to %s", from, target)
	}
}

var _ = Describe("The manual", func() {
	It("lists exactly the NodeClass's fields", func() {
		all := crds.All()
		crd, _ := lo.Find(all, func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Group == v1alpha1.Group })
		spec := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
		var fields []string
		for name, field := range spec {
			if len(field.Properties) == 0 || name == "bootstrap" || strings.HasSuffix(name, "Ref") {
				fields = append(fields, name)
				continue
			}
			fields = append(fields, lo.Map(lo.Keys(field.Properties), func(child string, _ int) string { return name + "." + child })...)
		}
		const page = "docs/reference/nodeclass.md"
		Expect(firstColumn(page, "Fields")).To(ConsistOf(fields))
		Expect(firstColumn(page, "Interfaces")).To(ConsistOf(lo.Keys(spec["network"].Properties["interfaces"].Items.Schema.Properties)))
		Expect(firstColumn(page, "Firewall rules")).To(ConsistOf(lo.Keys(spec["firewallRules"].Items.Schema.Properties)))
		conditions := constants("pkg/apis/v1alpha1", named("Condition"))
		Expect(firstColumn(page, "Conditions")).To(ConsistOf(append(conditions, "Ready")))
	})

	It("lists exactly our settings, with their defaults and chart values", func() {
		core := flag.NewFlagSet("core", flag.ContinueOnError)
		new(coreoptions.Options).AddFlags(&coreoptions.FlagSet{FlagSet: core})
		flags, _ := options.NewFlagSet("all")
		page := read("docs/reference/settings.md")
		var variables []string
		flags.VisitAll(func(f *flag.Flag) {
			if core.Lookup(f.Name) == nil {
				variables = append(variables, options.Variable(f.Name))
				Expect(page).To(MatchRegexp("\\| `%s` \\| (`%s` )?\\|", options.Variable(f.Name), f.DefValue))
			}
		})
		Expect(firstColumn("docs/reference/settings.md", "Settings")).To(ConsistOf(variables))
		for _, value := range captures("`settings\\.(\\w+)`", page) {
			Expect(read("charts/karpenter/values.yaml")).To(ContainSubstring("\n  " + value + ":"))
		}
	})

	It("lists every label and annotation", func() {
		declared := constants("pkg/apis/v1alpha1", named("LabelInstance", "ServerLabel", "DiskLabel", "Annotation"))
		Expect(declared).To(ContainElements(v1alpha1.LabelInstanceCPU, v1alpha1.AnnotationHash))
		Expect(unmentioned("docs/reference/labels.md", declared)).To(BeEmpty())
	})

	It("lists every reason that why gives", func() {
		codes := constants("pkg/reports/why", func(c *types.Const) bool { return strings.HasSuffix(c.Type().String(), "/why.Code") })
		Expect(codes).To(ContainElements("TooLarge", "PaidHour"))
		Expect(unmentioned("docs/reference/why.md", codes)).To(BeEmpty())
	})

	It("has no broken link", func() {
		for _, page := range pages() {
			for _, link := range captures(`\]\(([^):]+)\)`, read(page)) {
				path, anchor, _ := strings.Cut(link, "#")
				expectTarget(page, lo.Ternary(path == "", page, filepath.Join(filepath.Dir(page), path)), anchor)
			}
		}
	})

	It("has every page that a message, an example or a comment cites", func() {
		cited := 0
		for _, folder := range []string{"charts", "cmd", "examples", "hack", "pkg"} {
			Expect(fs.WalkDir(os.DirFS(root), folder, func(file string, entry fs.DirEntry, err error) error {
				if err != nil || entry.IsDir() {
					return err
				}
				for _, citation := range captures(`\s(docs/[\w/-]+\.md(?:#[\w-]+)?)`, read(file)) {
					cited++
					path, anchor, _ := strings.Cut(citation, "#")
					expectTarget(file, path, anchor)
				}
				return nil
			})).To(Succeed())
		}
		Expect(cited).NotTo(BeZero())
	})

	It("has manifests that the API server accepts", func(ctx SpecContext) {
		api, err := cluster.StartAPIServer(context.Background())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(api.Stop)
		applied := 0
		for _, page := range pages() {
			for _, manifest := range captures("(?s)```yaml\n(apiVersion:.*?)```", read(page)) {
				applied++
				Expect(api.Apply(ctx, manifest, client.DryRunAll)).To(Succeed(), page)
			}
		}
		Expect(applied).NotTo(BeZero())
	})
})
