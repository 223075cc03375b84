package bootstrap_test

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

var awkward = []string{
	"a", "0", "007", "1e3", "0x1F", "true", "no", "null", "y", "2001-01-01", "END", ".", "-", "_",
	"'", `"`, `\`, "$(echo run)", "`echo run`", "$HOME", ",", "=", ": ", " #", "\nEND\n", "\n", "%n", "@NODE_IP@", "&", "*",
}

func awkwardText(random *rand.Rand) string {
	return strings.Join(lo.Times(1+random.IntN(2), func(int) string { return awkward[random.IntN(len(awkward))] }), "")
}

var _ = Describe("The join step", func() {
	DescribeTable("matches its golden file (go test ./pkg/bootstrap -update rewrites it)", func(mode string) {
		var sources []bootstrap.Source
		if mode != "talos" {
			sources = inline("#cloud-config\npackages: [nfs-common]\nruncmd:\n  - echo {{ .Zone }}\n")
		}
		node := closedNode()
		if mode == "kubeadm" {
			node.Host.PrePullImages = []v1alpha1.ImageReference{"registry.example.com/app:v2"}
		}
		text, err := bootstrap.Render(node, sources, joinFor(mode))
		Expect(err).NotTo(HaveOccurred())
		path := "testdata/" + mode + ".golden"
		if *update {
			Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
		}
		Expect(os.ReadFile(path)).To(BeEquivalentTo(text))
		Expect(text).NotTo(ContainSubstring("node-role.kubernetes.io"), "a kubelet may not set this label")
		Expect(strings.Contains(text, "agent-not-ready")).To(Equal(mode != "uks"))
	}, Entry(nil, "uks"), Entry(nil, "kubeadm"), Entry(nil, "k3s"), Entry(nil, "rke2"), Entry(nil, "talos"))

	It("keeps labels, taints and names as text in YAML, or refuses them", func() {
		random := rand.New(rand.NewPCG(3, 4))
		dropIn := regexp.MustCompile(`(?s)zz-karpenter.yaml' <<'END'\n(.*?)\nEND\n`)
		accepted := 0
		for range 1500 {
			node, label, value := newNode(), awkwardText(random), awkwardText(random)
			node.Hostname, node.Labels["team"], node.Taints[0].Value = awkwardText(random), label, value
			text, err := bootstrap.Render(node, nil, joinFor("k3s"))
			if len(content.IsDNS1123Subdomain(node.Hostname))+len(content.IsLabelValue(value)) > 0 {
				Expect(err).To(HaveOccurred())
				continue
			}
			accepted++
			var agent map[string]any
			Expect(yaml.Unmarshal([]byte(dropIn.FindStringSubmatch(text)[1]), &agent)).To(Succeed())
			Expect(agent).To(And(HaveKeyWithValue("node-name", node.Hostname), HaveKeyWithValue("node-taint+", ContainElement("dedicated="+value+":NoSchedule"))))
			Expect(lo.Contains(agent["node-label+"].([]any), any("team="+label))).To(Equal(len(content.IsLabelValue(label)) == 0))
			for _, mode := range []string{"kubeadm", "uks", "talos"} {
				line := regexp.MustCompile(`key: dedicated\n +(value: .*)`).FindStringSubmatch(lo.Must(bootstrap.Render(node, nil, joinFor(mode))))[1]
				Expect(yaml.YAMLToJSON([]byte(line))).To(MatchJSON(`{"value": "` + value + `"}`))
			}
		}
		Expect(accepted).To(BeNumerically(">", 50))
	})

	It("keeps any value as text in the shell", func(ctx SpecContext) {
		random := rand.New(rand.NewPCG(5, 6))
		const stubs = `prepare_host() { :; }; prepare_filter() { :; }; start_filter() { :; }; fill() { :; }; start_agent() { :; }; resume_packages() { :; }; finish() { :; }; write() { cat; }; ensure_agent() { printf %s "$3"; }` + "\n"
		for range 100 {
			agent := &bootstrap.Agent{Distribution: "k3s", Token: awkwardText(random) + awkwardText(random), InstallerURL: awkwardText(random) + awkwardText(random)}
			script := split(bootstrap.Render(newNode(), nil, agent))[1].Body
			_, calls, found := strings.Cut(script, "\nprepare_host '")
			Expect(found).To(BeTrue())
			Expect(exec.CommandContext(ctx, "bash", "-c", stubs+"prepare_host '"+calls).Output()).
				To(BeEquivalentTo(strings.TrimSuffix(agent.Token, "\n") + "\n" + agent.InstallerURL))
		}
	})

	It("registers a taint that is listed twice once", func() {
		node := newNode()
		node.StartupTaints = []corev1.Taint{node.Taints[0]}
		Expect(strings.Count(lo.Must(bootstrap.Render(node, nil, joinFor("uks"))), "key: dedicated")).To(Equal(1))
	})
})

var _ = Describe("A Talos machine config", func() {
	DescribeTable("is refused", func(config, cause string) {
		_, err := bootstrap.Render(newNode(), nil, &bootstrap.Talos{MachineConfig: config})
		Expect(err).To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("hunter2")))))
	},
		Entry(nil, "hunter2", "not a valid YAML mapping"),
		Entry(nil, "context: hunter2", "holds no machine config"),
		Entry(nil, "machine: {type: controlplane}", "not a worker's"),
		Entry(nil, "machine: {type: worker, ca: {key: hunter2}}", "not a worker's"),
		Entry(nil, "machine: {type: worker}", "validSubnets"),
		Entry(nil, "machine: {type: worker}\n---\nkind: KubeletConfig", "needs a KubeNodeConfig"),
	)

	It("is patched in the separate documents that newer releases use", func() {
		config := "machine: {type: worker}\n---\n{kind: HostnameConfig, auto: stable}\n---\n{kind: KubeletConfig}\n---\n{kind: KubeNodeConfig, nodeIP: {validSubnets: [10.1.0.0/24]}}\n"
		Expect(strings.Split(lo.Must(bootstrap.Render(newNode(), nil, &bootstrap.Talos{MachineConfig: config, KubeletVersion: "v1.34.3"})), "---\n")).To(HaveExactElements(
			MatchYAML("machine: {type: worker}"),
			MatchYAML(`{kind: HostnameConfig, auto: "off", hostname: default-abcde}`),
			And(HavePrefix("config:"), ContainSubstring("maxPods: 110"), ContainSubstring("image: ghcr.io/siderolabs/kubelet:v1.34.3")),
			ContainSubstring("10.1.0.0/24"),
		))
	})
})
