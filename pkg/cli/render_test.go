package cli_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func class(spec string) string {
	return fmt.Sprintf("apiVersion: karpenter.k8s.upcloud/v1alpha1\nkind: UpCloudNodeClass\nmetadata: {name: web}\nspec: {storage: {template: %s}, %s}\n",
		simulator.UbuntuTemplate, spec)
}

const pool = `---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: big}
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.upcloud, kind: UpCloudNodeClass, name: web}
      requirements: [{key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ["8"]}]
      taints: [{key: big, value: "yes", effect: NoSchedule}]
`

type rendering struct {
	UserData string
	Request  struct {
		Server struct{ Plan, Zone, Hostname string }
	}
}

var _ = Describe("render, on a file with no cluster", func() {
	var sim *simulator.Simulator
	BeforeEach(func() { sim = laptop() })

	It("uses the file's pool, passes over other kinds, and masks the account's token", func() {
		path := file("apiVersion: v1\nkind: Secret\n---\n---\n" +
			class(fmt.Sprintf(`zones: [de-fra1], userData: "#!/bin/sh\njoin {{ .NodeTaintsCSV }} %s"`, sim.Token())) + pool)
		r := runJSON[rendering](0, "render", "-f", path)
		Expect(r.Request.Server).To(SatisfyAll(HaveField("Plan", ContainSubstring("8xCPU")), HaveField("Zone", "de-fra1"), HaveField("Hostname", "big-xxxxx")))
		Expect(r.UserData).To(MatchRegexp(`join big=yes:NoSchedule,\S+ REDACTED`))
		Expect(run("render", "-f", path, "-o", "user-data").stdout).To(Equal(r.UserData))
		Expect(run("render", "web", "-f", path).stdout).To(SatisfyAll(ContainSubstring(simulator.UbuntuTemplate), ContainSubstring(r.UserData)))
	})

	It("takes a plan and a zone", func() {
		path := file(class("zones: [de-fra1, fi-hel1]"))
		Expect(runJSON[rendering](0, "render", "-f", path, "--plan", "PREMIUM-2xCPU-4GB", "--zone", "fi-hel1").Request.Server).
			To(SatisfyAll(HaveField("Plan", "PREMIUM-2xCPU-4GB"), HaveField("Zone", "fi-hel1")))
		expectFailure(1, "no plan and zone suit", "render", "-f", path, "--zone", "uk-lon1")
		expectFailure(1, `has no UpCloudNodeClass "db"`, "render", "db", "-f", path)
	})

	DescribeTable("names the fault", func(content, message string) { expectFailure(1, message, "render", "-f", file(content)) },
		Entry("no class", "", "has 0 objects"),
		Entry("no YAML", "a: [", "document 1"),
		Entry("no kind", "apiVersion: v1\nstringData: {a: b}", "it has no kind"),
		Entry("another version", "{apiVersion: karpenter.k8s.upcloud/v1alpha2, kind: UpCloudNodeClass}", "must be karpenter.k8s.upcloud/v1alpha1"),
		Entry("an unknown field", class("zone: fi-hel1"), `unknown field "spec.zone"`),
		Entry("a broken rule of the CRD", class("bootstrap: {}"), "set exactly one of"),
		Entry("a zone given twice", class("zones: [fi-hel1, fi-hel1]"), "Duplicate value"),
		Entry("a pool with no class", class("")+"---\n{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: a}, spec: {template: {spec: {}}}}", "nodeClassRef: Required"),
		Entry("no zone", class(""), "give --cluster-zone"),
		Entry("an unknown zone", class("zones: [mars-1]"), `no zone "mars-1"`),
		Entry("a broken template", class(`zones: [fi-hel1], userData: "{{ .Nope }}"`), "Nope"),
		Entry("a template that never ends", class(`zones: [fi-hel1], userData: "{{range 99999999999}}{{end}}"`), "limit of 1000000 steps"),
		Entry("a long list of the wrong type", class("zones: ["+strings.Repeat("1,", 50_000)+"]"), "spec.zones has 50000 entries"),
		Entry("aliases that fill the memory", "a: &a "+strings.Repeat("x", 1<<20)+"\nb: ["+strings.Repeat("*a,", 9000)+"]", "expands to over the limit"),
		Entry("a quantity that takes minutes to parse", class(`kubelet: {kubeReserved: {cpu: "1e-999999999"}}`), "kubeReserved.cpu has 9 digits in its exponent"),
		Entry("a mode that needs the cluster", class("zones: [fi-hel1], bootstrap: {kubeadm: {}}"), "this needs the cluster"),
	)
})
