package bootstrap

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap/kubelet"
)

const (
	bootstrapKubeconfigPath = "/etc/kubernetes/bootstrap-kubelet.conf"
	kubeletConfigPath       = "/var/lib/kubelet/config.yaml"
	clusterCAPath           = "/etc/kubernetes/pki/ca.crt"
	containerdSocket        = "/run/containerd/containerd.sock"
	containerdEndpoint      = "unix://" + containerdSocket
)

var kubeletConfigType = metav1.TypeMeta{APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration"}

// Cluster is how a kubelet reaches the control plane.
type Cluster struct {
	Endpoint string
	CABundle string
	// Version is the control plane's, such as v1.34.3.
	Version string
	// DownloadURL is where Kubernetes releases are fetched from.
	DownloadURL            string
	CloudControllerManager bool
}

// kubeletSettings are the fields of KubeletConfiguration that differ from node to node.
type kubeletSettings struct {
	kubelet.Config `json:",inline"`

	RegisterWithTaints []corev1.Taint `json:"registerWithTaints"`
	ProviderID         string         `json:"providerID,omitempty"`
	CgroupDriver       string         `json:"cgroupDriver,omitempty"`
	ResolvConf         string         `json:"resolvConf,omitempty"`
}

func settingsOf(node *Node) kubeletSettings {
	return kubeletSettings{
		Config:             node.Kubelet,
		RegisterWithTaints: node.taints(),
		ProviderID:         atProviderID,
		CgroupDriver:       "@CGROUP_DRIVER@",
		ResolvConf:         "@RESOLV_CONF@",
	}
}

// placeholder matches the names that the join script replaces with the server's own values at boot.
var placeholder = regexp.MustCompile(`@(PROVIDER_ID|NODE_IPS?|CGROUP_DRIVER|RESOLV_CONF|KUBELET|PUBLIC|INTERFACES)@`)

// kubeletFields returns the fields of a kubelet configuration by name, overridden by those of spec.kubelet.config.
func (s *script) kubeletFields(config any, node *Node) map[string]json.RawMessage {
	fields := map[string]json.RawMessage{}
	if err := yaml.Unmarshal([]byte(s.yaml(config)), &fields); err != nil {
		s.err = fmt.Errorf("encoding the kubelet's settings: %w", err)
	}
	for name, value := range node.Kubelet.Extra {
		if match := placeholder.Find(value); match != nil {
			s.err = fmt.Errorf("spec.kubelet.config.%s has %s, which the join step would replace; use another value", name, match)
		}
		fields[name] = value
	}
	return fields
}

// newKubeletScript starts a script for a mode in which the join step runs containerd and the kubelet itself.
func (c *Cluster) newKubeletScript(node *Node, kubeletVersion, mode string) *script {
	s := newScript(node, "containerd", "kubelet", mode)
	s.prepareNetwork(node, c.Endpoint, "containerd", "kubelet")
	s.prepareContainerd(node, kubeletVersion)
	s.prepareHost(node)
	s.installFilter(node, "kubelet")
	if string(node.Kubelet.Extra["failSwapOn"]) != "false" {
		s.run("disable_swap")
	}
	return s
}

// kubeconfig pins the cluster's CA.
func (c *Cluster) kubeconfig(user *clientcmdv1.AuthInfo) clientcmdv1.Config {
	const name = "default"
	cluster := clientcmdv1.Cluster{Server: c.Endpoint, CertificateAuthorityData: []byte(c.CABundle)}
	return clientcmdv1.Config{
		APIVersion:     "v1",
		Kind:           "Config",
		Clusters:       []clientcmdv1.NamedCluster{{Name: name, Cluster: cluster}},
		AuthInfos:      []clientcmdv1.NamedAuthInfo{{Name: name, AuthInfo: *user}},
		Contexts:       []clientcmdv1.NamedContext{{Name: name, Context: clientcmdv1.Context{Cluster: name, AuthInfo: name}}},
		CurrentContext: name,
	}
}

// installKubeletUnit replaces the image's command line. The image's KUBELET_EXTRA_ARGS are left out, because a flag
// would beat the taints and reservations in our configuration file.
func (c *Cluster) installKubeletUnit(s *script, node *Node, inherited ...string) {
	arguments := append(append([]string{"@KUBELET@"}, inherited...),
		"--bootstrap-kubeconfig="+bootstrapKubeconfigPath,
		"--kubeconfig=/etc/kubernetes/kubelet.conf",
		"--config="+kubeletConfigPath,
		"--hostname-override="+node.Hostname,
		"--node-ip="+kubeletNodeIP(c.CloudControllerManager),
		"--cloud-provider="+cloudProvider(c.CloudControllerManager),
		"--node-labels="+strings.Join(node.labels(), ","),
		"$KARPENTER_KUBELET_ARGS",
	)
	s.run("prepare_kubelet")
	s.fill("/etc/systemd/system/kubelet.service.d/zz-karpenter.conf", fmt.Sprintf(`[Unit]
Wants=network-online.target
After=network-online.target containerd.service
StartLimitIntervalSec=0
[Service]
Restart=always
RestartSec=5
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStart=
ExecStart=%s`, strings.Join(arguments, " \\\n  ")))
	s.run("enable_kubelet")
}
