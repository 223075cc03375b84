//go:build join

// Package talosctl has the real talosctl generate worker configs, and validate what the controller makes of them.
package talosctl

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

func TestTalosctl(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "talosctl")
}

// talosctl runs in the given folder, away from the user's own talosconfig.
func talosctl(ctx context.Context, folder string, arguments ...string) (string, error) {
	GinkgoHelper()
	path, err := programs.Find(ctx, "talosctl")
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(ctx, path, arguments...)
	cmd.Dir, cmd.Env = folder, []string{"HOME=" + folder}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func generate(ctx context.Context, flags ...string) string {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	output, err := talosctl(ctx, folder, append([]string{"gen", "config", "test", "https://172.16.0.2:6443", "--output-types=worker", "--output=worker.yaml"}, flags...)...)
	Expect(err).NotTo(HaveOccurred(), output)
	return string(lo.Must(os.ReadFile(filepath.Join(folder, "worker.yaml"))))
}

func validate(ctx context.Context, config string) string {
	GinkgoHelper()
	folder := GinkgoT().TempDir()
	Expect(os.WriteFile(filepath.Join(folder, "node.yaml"), []byte(config), 0o600)).To(Succeed())
	output, err := talosctl(ctx, folder, "validate", "--strict", "--mode=cloud", "--config=node.yaml")
	return lo.Ternary(err == nil, "", "refused: "+output)
}

func render(node *bootstrap.Node, config string) (string, error) {
	return bootstrap.Render(node, nil, &bootstrap.Talos{MachineConfig: config, KubeletVersion: "v1.34.3", CloudControllerManager: true})
}

func newNode() *bootstrap.Node {
	return &bootstrap.Node{
		Hostname: "default-abcde", Labels: map[string]string{"team": "007"}, Kubelet: kubelet.Resolve(v1alpha1.Kubelet{}, 2, 4096),
		Taints:     []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}},
		Interfaces: []v1alpha1.Interface{{Type: v1alpha1.InterfacePrivate}, {Type: v1alpha1.InterfacePublic}},
		Filter: v1alpha1.NodeFilter{Closed: true, OpenPorts: []v1alpha1.PortRange{
			{Protocol: "tcp", First: 443, Last: 443}, {Protocol: "udp", First: 5000, Last: 5010},
		}},
	}
}

var _ = Describe("talosctl validate", func() {
	const own = `--config-patch={"machine": {"env": {"no_proxy": "mine"}, "files": [{"path": "/etc/cri/conf.d/20-customization.part", "op": "create", "content": "[metrics]"}]}}`

	DescribeTable("accepts a patched config", func(ctx SpecContext, expected string, flags ...string) {
		config, node := generate(ctx, flags...), newNode()
		Expect(validate(ctx, lo.Must(render(node, config)))).To(BeEmpty())

		authority, _ := lo.Must2(cert.GenerateSelfSignedCertKey("mirror.example", nil, nil))
		node.Host = v1alpha1.Host{
			RegistryMirrors: []v1alpha1.RegistryMirror{
				{Registry: "docker.io", Endpoints: []v1alpha1.HTTPURL{"https://mirror.example/v2/hub", "http://10.0.0.3:5000"}},
				{Registry: "registry.example:5000", Endpoints: []v1alpha1.HTTPURL{"https://[2001:db8::1]:5000"}},
			},
			SandboxImage: "mirror.example/pause:3.10", Proxy: &v1alpha1.Proxy{URL: "http://10.0.0.3:3128"}, CACertificates: string(authority),
		}
		node.Kubelet.Extra = map[string]json.RawMessage{"imageGCHighThresholdPercent": []byte("70"), "shutdownGracePeriod": []byte(`"30s"`)}
		patched := lo.Must(render(node, config))
		Expect(patched).To(SatisfyAll(ContainSubstring(expected), ContainSubstring("TrustedRootsConfig"), ContainSubstring("imageGCHighThresholdPercent")))
		Expect(validate(ctx, patched)).To(BeEmpty())
	},
		Entry("as generated", "- https://mirror.example/v2/hub"),
		Entry("with mirrors in documents", "url: https://mirror.example/v2/hub", "--registry-mirror=docker.io=https://mine.example", own),
		Entry("with ingress rules of its own", "- 10251-65535", `--config-patch={"apiVersion": "v1alpha1", "kind": "NetworkRuleConfig", "name": "kubelet", `+
			`"portSelector": {"protocol": "tcp", "ports": [10250]}, "ingress": [{"subnet": "172.16.0.0/24"}]}`),
		Entry("of Talos 1.8", "- https://mine.example/v2", "--talos-version=v1.8", "--registry-mirror=docker.io=https://mine.example", own),
	)

	It("accepts the golden config", func(ctx SpecContext) {
		Expect(validate(ctx, string(lo.Must(os.ReadFile("../../../pkg/bootstrap/testdata/talos.golden"))))).To(BeEmpty())
	})

	It("refuses the kubelet settings that the controller refuses", func(ctx SpecContext) {
		node := newNode()
		node.Kubelet.Extra = map[string]json.RawMessage{}
		refused := []string{
			"apiVersion", "authentication", "authorization", "cgroupRoot", "kind", "kubeletCgroups", "port", "protectKernelDefaults",
			"resolvConf", "rotateCertificates", "seccompDefault", "staticPodPath", "systemCgroups",
		}
		for _, name := range refused {
			node.Kubelet.Extra[name] = []byte(`"a"`)
		}
		config := generate(ctx, `--config-patch={"machine": {"kubelet": {"extraConfig": `+string(lo.Must(json.Marshal(node.Kubelet.Extra)))+`}}}`)
		verdict := validate(ctx, config)
		_, err := render(node, config)
		for _, name := range refused {
			Expect(verdict).To(ContainSubstring(`%q can't be overridden`, name))
			Expect(err).To(MatchError(ContainSubstring(name)))
		}
	})
})
