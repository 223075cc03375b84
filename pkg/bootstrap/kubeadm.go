package bootstrap

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

// Kubeadm joins with kubeadm and a bootstrap token.
type Kubeadm struct {
	Cluster
	// KubeletVersion may be older than the control plane's.
	KubeletVersion string
	Token          string
}

// joinConfiguration has the fields that kubeadm's v1beta3 and v1beta4 share.
type joinConfiguration struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Discovery  struct {
		File struct {
			KubeConfigPath string `json:"kubeConfigPath"`
		} `json:"file"`
		TLSBootstrapToken string `json:"tlsBootstrapToken"`
	} `json:"discovery"`
	NodeRegistration struct {
		Name                  string         `json:"name"`
		CRISocket             string         `json:"criSocket"`
		Taints                []corev1.Taint `json:"taints"`
		IgnorePreflightErrors []string       `json:"ignorePreflightErrors"`
	} `json:"nodeRegistration"`
	Patches struct {
		Directory string `json:"directory"`
	} `json:"patches"`
}

type patchOperation struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

func (k *Kubeadm) step(node *Node) (string, error) {
	const directory = "/etc/kubernetes/karpenter"
	controlPlane, err := version.ParseGeneric(k.Version)
	if err != nil {
		return "", fmt.Errorf("reading the control plane's version: %w", err)
	}
	config := joinConfiguration{APIVersion: "kubeadm.k8s.io/v1beta3", Kind: "JoinConfiguration"}
	if controlPlane.AtLeast(version.MajorMinor(1, 31)) {
		config.APIVersion = "kubeadm.k8s.io/v1beta4"
	}
	// Discovery by file keeps an overridden endpoint, and needs no signature in cluster-info for each token.
	config.Discovery.File.KubeConfigPath = directory + "/discovery.conf"
	config.Discovery.TLSBootstrapToken = k.Token
	config.NodeRegistration.Name = node.Hostname
	config.NodeRegistration.CRISocket = containerdEndpoint
	config.NodeRegistration.Taints = []corev1.Taint{}
	// Older releases insist on these, though a worker's join uses neither.
	config.NodeRegistration.IgnorePreflightErrors = []string{"FileExisting-crictl", "FileExisting-conntrack"}
	config.Patches.Directory = directory + "/patches"

	s := k.newKubeletScript(node, cmp.Or(k.KubeletVersion, k.Version), "kubeadm")
	s.run("ensure_plugins", pluginsURL, pluginsSHA256)
	s.run("ensure_program", "kubelet", k.KubeletVersion, "exact", k.DownloadURL)
	s.run("ensure_program", "kubeadm", k.Version, "same-minor", k.DownloadURL)
	k.installKubeletUnit(s, node, "$KUBELET_KUBEADM_ARGS")
	s.fill(config.Patches.Directory+"/kubeletconfiguration+json.yaml", s.yaml(s.kubeletPatch(node)))
	// Without the token, kubeadm would ask for cluster-info anonymously, and give up on a cluster that refuses that.
	s.write(config.Discovery.File.KubeConfigPath, s.yaml(k.kubeconfig(&clientcmdv1.AuthInfo{Token: k.Token})))
	s.write(directory+"/join.yaml", s.yaml(config))
	s.startPulls(node, containerdSocket)
	s.run("kubeadm_join", directory+"/join.yaml", config.Discovery.File.KubeConfigPath)
	return s.finish()
}

// kubeletPatch replaces whole fields of the cluster's kubelet-config. A merge would keep its reservations beside ours,
// and the node would then offer less than the scheduler expects.
func (s *script) kubeletPatch(node *Node) []patchOperation {
	fields := lo.Assign(map[string]json.RawMessage{
		"systemReserved": []byte(`{}`), "evictionSoft": []byte(`{}`), "evictionSoftGracePeriod": []byte(`{}`),
		"podsPerCore": []byte(`0`), "reservedSystemCPUs": []byte(`""`),
		// The cluster's setting follows the control plane's certificatesDir, but a worker's kubeadm writes the CA here.
		"authentication/x509": []byte(`{"clientCAFile": "` + clusterCAPath + `"}`),
	}, s.kubeletFields(settingsOf(node), node))
	return lo.Map(slices.Sorted(maps.Keys(fields)), func(name string, _ int) patchOperation {
		return patchOperation{Op: "add", Path: "/" + name, Value: fields[name]}
	})
}
