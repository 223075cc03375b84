package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
)

// CiliumNotReadyTaint is the key of the taint that Cilium's operator may keep on a node until its agent runs there.
const CiliumNotReadyTaint = "node.cilium.io/agent-not-ready"

func init() {
	// Core would otherwise take a new node with this taint for one that pending pods do not fit, and launch another.
	scheduling.KnownEphemeralTaints = append(scheduling.KnownEphemeralTaints,
		corev1.Taint{Key: CiliumNotReadyTaint, Effect: corev1.TaintEffectNoSchedule},
		corev1.Taint{Key: CiliumNotReadyTaint, Effect: corev1.TaintEffectNoExecute},
	)
}

// Bootstrap names the way that nodes join the cluster.
//
// +kubebuilder:validation:XValidation:rule="[has(self.uks), has(self.kubeadm), has(self.k3s), has(self.rke2), has(self.talos)].exists_one(set, set)",message="set exactly one of uks, kubeadm, k3s, rke2 and talos"
// +kubebuilder:validation:XValidation:rule="!has(self.k3s) || !has(self.k3s.version) || self.k3s.version.contains('+k3s')",message="k3s.version must be a k3s release such as v1.34.3+k3s1"
// +kubebuilder:validation:XValidation:rule="!has(self.rke2) || !has(self.rke2.version) || self.rke2.version.contains('+rke2r')",message="rke2.version must be an RKE2 release such as v1.34.3+rke2r1"
type Bootstrap struct {
	// UKS joins an UpCloud Managed Kubernetes cluster.
	// +optional
	UKS *UKSBootstrap `json:"uks,omitempty"`

	// Kubeadm joins a cluster made with kubeadm.
	// +optional
	Kubeadm *KubeadmBootstrap `json:"kubeadm,omitempty"`

	// K3s joins a k3s cluster as an agent.
	// +optional
	K3s *AgentBootstrap `json:"k3s,omitempty"`

	// RKE2 joins an RKE2 cluster as an agent.
	// +optional
	RKE2 *AgentBootstrap `json:"rke2,omitempty"`

	// Talos joins a Talos Linux cluster as a worker.
	// +optional
	Talos *TalosBootstrap `json:"talos,omitempty"`
}

// ControlPlane overrides what the controller discovers about the API server. Edits replace no node.
type ControlPlane struct {
	// Endpoint is the API server's URL as nodes reach it, such as https://10.0.0.2:6443.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https://[!-~]+$') && isURL(self)",message="must be a URL such as https://10.0.0.2:6443"
	// +optional
	Endpoint string `json:"endpoint,omitempty"`

	// CABundle is the API server's certificate authority, in PEM.
	// +kubebuilder:validation:MaxLength=16384
	// +optional
	CABundle string `json:"caBundle,omitempty"`

	// DownloadURL is where a node gets the Kubernetes programs that its image lacks. The default is
	// https://dl.k8s.io/release; a mirror needs the same layout.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[!-~]+$') && isURL(self)",message="must be a URL such as https://dl.k8s.io/release"
	// +optional
	DownloadURL string `json:"downloadURL,omitempty"`
}

// UKSBootstrap joins UpCloud Managed Kubernetes.
type UKSBootstrap struct {
	// ClusterID is the UUID of the cluster, which must be the one that the controller runs against.
	// +kubebuilder:validation:MinLength=1
	ClusterID string `json:"clusterID"`

	// ClusterDomain is the cluster's DNS domain. The default is cluster.local. Edits replace no node.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	// +optional
	ClusterDomain string `json:"clusterDomain,omitempty"`

	ControlPlane `json:",inline"`
}

// KubeadmBootstrap joins with kubeadm and a short-lived token for each node.
type KubeadmBootstrap struct {
	ControlPlane `json:",inline"`

	// Version pins the nodes' Kubernetes version. The default follows the control plane.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')",message="must be a full version such as v1.34.3"
	// +optional
	Version string `json:"version,omitempty"`
}

// AgentBootstrap joins k3s or RKE2.
type AgentBootstrap struct {
	// ServerURL is where agents register: port 6443 of a k3s server, or 9345 of an RKE2 one. Edits replace no node.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https://[!-~]+$') && isURL(self)",message="must be a URL such as https://10.0.0.2:6443"
	ServerURL string `json:"serverURL"`

	// InstallerURL is the script that installs the agent if the image lacks the wanted version. The default is
	// https://get.k3s.io or https://get.rke2.io. Edits replace no node.
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[!-~]+$') && isURL(self)",message="must be a URL such as https://get.k3s.io"
	// +optional
	InstallerURL string `json:"installerURL,omitempty"`

	// TokenSecretRef names a lasting agent token, to use instead of a short-lived one for each node. Rotating it
	// replaces no node.
	// +optional
	TokenSecretRef *SecretKeyRef `json:"tokenSecretRef,omitempty"`

	// Version pins the agent's version. The default follows the control plane.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)[+](k3s|rke2r)[0-9]+$')",message="must be a full version such as v1.34.3+k3s1 or v1.34.3+rke2r1"
	// +optional
	Version string `json:"version,omitempty"`
}

// TalosBootstrap joins Talos Linux.
type TalosBootstrap struct {
	// MachineConfigSecretRef names a worker machine config. Rotating it replaces no node.
	MachineConfigSecretRef SecretKeyRef `json:"machineConfigSecretRef"`

	// Version pins the kubelet's version. The default follows the control plane.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^v1[.](0|[1-9][0-9]*)[.](0|[1-9][0-9]*)$')",message="must be a full version such as v1.34.3"
	// +optional
	Version string `json:"version,omitempty"`
}

// Mode is a way of joining, named like its field of Bootstrap.
type Mode string

const (
	ModeUKS     Mode = "uks"
	ModeKubeadm Mode = "kubeadm"
	ModeK3s     Mode = "k3s"
	ModeRKE2    Mode = "rke2"
	ModeTalos   Mode = "talos"
)

// Mode returns the mode that is set, or "" when user data passes through.
func (b *Bootstrap) Mode() Mode {
	switch {
	case b == nil:
		return ""
	case b.UKS != nil:
		return ModeUKS
	case b.Kubeadm != nil:
		return ModeKubeadm
	case b.K3s != nil:
		return ModeK3s
	case b.RKE2 != nil:
		return ModeRKE2
	case b.Talos != nil:
		return ModeTalos
	default:
		return ""
	}
}

// PinnedVersion returns the Kubernetes version that nodes are held at, or "" when they follow the control plane.
func (b *Bootstrap) PinnedVersion() string {
	switch {
	case b == nil:
		return ""
	case b.Kubeadm != nil:
		return b.Kubeadm.Version
	case b.K3s != nil:
		return b.K3s.Version
	case b.RKE2 != nil:
		return b.RKE2.Version
	case b.Talos != nil:
		return b.Talos.Version
	default:
		return ""
	}
}
