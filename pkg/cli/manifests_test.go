package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

// folder writes the files, keyed by relative path, into a new folder.
func folder(files map[string]string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	for name, content := range files {
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
	}
	return dir
}

func deploymentWith(spec, container string) string {
	return fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: shop, namespace: prod}, spec: {template: {spec: {containers: [{name: a, %s}]}}, %s}}", container, spec)
}

var _ = Describe("-f", func() {
	web := class("zones: [de-fra1]")
	asJSON := func(manifest string) string { return string(lo.Must(yaml.YAMLToJSON([]byte(manifest)))) }
	// The class gives the zone, and the pool the host name.
	expectBoth := func(args ...string) {
		GinkgoHelper()
		Expect(runJSON[rendering](0, append([]string{"render"}, args...)...).Request.Server).To(SatisfyAll(HaveField("Zone", "de-fra1"), HaveField("Hostname", "big-xxxxx")))
	}
	BeforeEach(func() { laptop() })

	DescribeTable("reads", func(content string) { expectBoth("-f", file(content)) },
		Entry("CRLF after a byte order mark", "\uFEFF"+strings.ReplaceAll(web+pool, "\n", "\r\n")),
		Entry("lines that end in CR alone", strings.ReplaceAll(web+pool, "\n", "\r")),
		Entry("UTF-16 from PowerShell", lo.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(web+pool))),
		Entry("big-endian UTF-16", lo.Must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(web+pool))),
		Entry("a stream of JSON", asJSON(web)+"\n"+asJSON(pool)),
		Entry("a whole number with a decimal point",
			strings.Replace(asJSON(web), `"storage":{`, `"storage":{"size":50.0,`, 1)+asJSON(pool)),
		Entry("a List", "apiVersion: v1\nkind: List\nitems:\n- "+asJSON(web)+"\n- "+asJSON(pool)),
		Entry("a typed list", web+"---\napiVersion: karpenter.sh/v1\nkind: NodePoolList\nitems:\n- "+
			strings.Replace(asJSON(pool), `"apiVersion":"karpenter.sh/v1","kind":"NodePool",`, "", 1)),
		Entry("the later of two with one name", class("zones: [fi-hel1]")+"---\n"+web+pool),
		Entry("past another project's NodePool", web+pool+"---\n{apiVersion: hypershift.openshift.io/v1beta1, kind: NodePool, metadata: {name: a}}"),
		Entry("past a faulty workload, for render", web+pool+"---\n"+deploymentWith(`replicas: "3"`, "")),
	)

	It("takes several files, folders and patterns", func() {
		dir := folder(map[string]string{"class.yml": web, "README.md": "a: [", "pools/big.json": asJSON(pool)})
		classFile, poolFile := filepath.Join(dir, "class.yml"), filepath.Join(dir, "pools", "big.json")
		expectBoth("-f", classFile, "-f", poolFile)
		expectBoth("-f", classFile+","+poolFile)
		expectBoth("-Rf", dir)
		expectBoth("-f", dir, "-f", filepath.Join(dir, "*", "*.json"))
		Expect(runJSON[rendering](0, "render", "-f", dir).Request.Server.Hostname).To(Equal("example-xxxxx"))
		Expect(run("render", "-f", dir, "-f", classFile).stderr).To(BeEmpty())
		expectFailure(1, "give -R", "render", "-f", folder(map[string]string{"a/b.yaml": web}))
		expectFailure(1, "no such file", "render", "-f", filepath.Join(dir, "none.yaml"))
		expectFailure(2, "-f is empty", "render", "-f", "")
	})

	It("takes standard input", func() {
		DeferCleanup(func(stdin *os.File) { os.Stdin = stdin }, os.Stdin)
		os.Stdin = lo.Must(os.Open(file(web)))
		DeferCleanup(os.Stdin.Close)
		expectBoth("-f", "-", "-f", file(pool))
	})

	It("takes a URL, and does not repeat its query", func() {
		mux := http.NewServeMux()
		mux.HandleFunc("/all.yaml", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, web+pool) })
		server := httptest.NewServer(mux)
		DeferCleanup(server.Close)
		expectBoth("-f", server.URL+"/all.yaml")
		Expect(run("render", "-f", server.URL+"/none?token=hunter2").stderr).To(SatisfyAll(ContainSubstring("/none: the server answered 404"), Not(ContainSubstring("hunter2"))))
	})

	It("refuses input over the limit", func() {
		path := file("")
		Expect(os.Truncate(path, 1<<30)).To(Succeed())
		expectFailure(1, "limit of 33554432 bytes", "render", "-f", path)
		// Each of these is under the limit for a file.
		dir := folder(map[string]string{"a.yaml": "", "b.yaml": "", "c.yaml": "", "d.yaml": "", "e.yaml": ""})
		for _, path := range lo.Must(filepath.Glob(filepath.Join(dir, "*"))) {
			Expect(os.Truncate(path, 30<<20)).To(Succeed())
		}
		expectFailure(1, "e.yaml takes the input over the limit of 134217728 bytes", "render", "-f", dir)
	})

	DescribeTable("names the file, the object and the field", func(content, check, message string) {
		Expect(failingCheck("-f", file(content))).To(SatisfyAll(reports(check, "failed", message), reports(check, "failed", "manifests.yaml")))
	},
		Entry("a quoted number", deploymentWith(`replicas: "3"`, ""), "Deployment prod/shop", "spec.replicas is a string, and must be a whole number remove the quotes"),
		Entry("a quoted number in a class", strings.Replace(web, "storage: {", `storage: {size: "50", `, 1), "NodeClass web", "spec.storage.size is a string"),
		Entry("a bare number", strings.Replace(pool, `["8"]`, "[8]", 1), "NodePool big", "requirements[0].values[0] is a whole number, and must be a string put it in quotes"),
		Entry("a number out of range", deploymentWith("replicas: 3000000000", ""), "Deployment prod/shop", "spec.replicas is too large"),
		Entry("a label that is no string", strings.Replace(web, "name: web", "name: web, labels: {spot: true}", 1), "NodeClass web", "metadata.labels.spot is a boolean"),
		Entry("a bad quantity", deploymentWith("", "resources: {requests: {memory: 1GB}}"), "Deployment prod/shop", `containers[0].resources.requests.memory is "1GB"`),
		Entry("a quantity that takes minutes", deploymentWith("", `resources: {limits: {cpu: "1e-999999999"}}`), "Deployment prod/shop", "limits.cpu"),
		Entry("the same in a pool", pool+`  limits: {cpu: "1e-999999999"}`, "NodePool big", "spec.limits.cpu"),
		Entry("a bad duration", pool+"      expireAfter: 30d", "NodePool big", `expireAfter is "30d"`),
		Entry("an old apiVersion", "{apiVersion: extensions/v1beta1, kind: Deployment, metadata: {name: a}}", "Deployment a", "must be apps/v1"),
		Entry("a mistyped kind", strings.Replace(pool, "kind: NodePool", "kind: Nodepool", 1), "Nodepool big", "write NodePool"),
		Entry("an invalid name", strings.Replace(pool, "name: big", "name: Big", 1), "NodePool Big", "metadata.name"),
		Entry("a pool with endless faults", strings.Replace(pool, `"8"`, strings.Repeat("1,", 50_000), 1), "NodePool big", "over the limit of 10000"),
		Entry("an item with no kind", "{apiVersion: v1, kind: List, items: [{a: b}]}", "files", "document 1: not every item"),
		Entry("objects with no separator", web+strings.Replace(pool, "---", "", 1), "files", "put a line of --- between two objects"),
		Entry("an object after the end of a document", web+strings.Replace(pool, "---", "...", 1), "files", "put a line of ---"),
		Entry("two objects in flow style", deploymentWith("", "")+"\n"+deploymentWith("", ""), "files", "put a line of ---"),
		Entry("a document that is no object", "- a", "files", "not a Kubernetes object"),
	)

	DescribeTable("does not quote a secret", func(content string) {
		r := run("check", "-f", file(content))
		Expect(r.code).To(Equal(1))
		Expect(r.stdout + r.stderr).NotTo(ContainSubstring("271828"))
	},
		Entry(nil, "apiVersion: v1\nstringData: {a: '271828'}"),
		Entry(nil, "kind: Secret\nstringData: {a: '271828'}"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nmetadata: {labels: {a: 1}}\nstringData: {a: '271828'}"),
		Entry(nil, "apiVersion: v1\nkind: List\nitems: [{stringData: {a: '271828'}}]"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nstringData:\n  a: *271828"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nstringData:\n  a: {{271828}}"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nstringData:\n  a: !!bool 271828"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nstringData:\n  null: '271828'"),
		Entry(nil, "apiVersion: v1\nkind: Secret\nstringData:\n  a: |\n---271828"),
		Entry(nil, deploymentWith("", "env: [{name: PIN, value: 271828}]")),
	)
})
