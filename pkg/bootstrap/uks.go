package bootstrap

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// UKS joins UpCloud Managed Kubernetes with a short-lived client certificate, which the kubelet exchanges for its own.
type UKS struct {
	Cluster
	// ClusterDNS applies unless the node's kubelet settings have their own.
	ClusterDNS    []string
	ClusterDomain string
	Certificate   string
	Key           string
}

// kubeletConfiguration relies on the file format's defaults, which turn anonymous access off and webhooks on.
type kubeletConfiguration struct {
	metav1.TypeMeta `json:",inline"`
	kubeletSettings `json:",inline"`

	Authentication struct {
		X509 struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
	ClusterDomain            string `json:"clusterDomain"`
	ContainerRuntimeEndpoint string `json:"containerRuntimeEndpoint"`
	RotateCertificates       bool   `json:"rotateCertificates"`
	StaticPodPath            string `json:"staticPodPath"`
}

func (u *UKS) step(wanted *Node) (string, error) {
	node := *wanted
	// Whether UKS removes Cilium's taint is unknown. It is not needed either: Cilium is the only network plugin, so
	// the node is not Ready before its agent runs.
	node.StartupTaints = lo.Reject(node.StartupTaints, func(taint corev1.Taint, _ int) bool {
		return taint.Key == v1alpha1.CiliumNotReadyTaint
	})
	if len(node.Kubelet.ClusterDNS) == 0 {
		node.Kubelet.ClusterDNS = u.ClusterDNS
	}
	config := kubeletConfiguration{
		kubeletSettings:          settingsOf(&node),
		TypeMeta:                 kubeletConfigType,
		ClusterDomain:            u.ClusterDomain,
		ContainerRuntimeEndpoint: containerdEndpoint,
		RotateCertificates:       true,
		StaticPodPath:            "/etc/kubernetes/manifests",
	}
	config.Authentication.X509.ClientCAFile = clusterCAPath
	user := &clientcmdv1.AuthInfo{ClientCertificateData: []byte(u.Certificate), ClientKeyData: []byte(u.Key)}

	// Cilium brings its own CNI plugins.
	s := u.newKubeletScript(&node, u.Version, "uks")
	s.run("ensure_program", "kubelet", u.Version, "not-newer", u.DownloadURL)
	u.installKubeletUnit(s, &node)
	s.fill(kubeletConfigPath, s.yaml(s.kubeletFields(config, &node)))
	s.write(config.Authentication.X509.ClientCAFile, u.CABundle)
	s.write(bootstrapKubeconfigPath, s.yaml(u.kubeconfig(user)))
	s.startPulls(&node, containerdSocket)
	s.run("start_kubelet", bootstrapKubeconfigPath)
	return s.finish()
}
