package v1alpha1

// Host sets up a node's container runtime and its way to the internet, in the same way for every join mode.
type Host struct {
	// RegistryMirrors are tried before the registries that they stand for.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=registry
	// +optional
	RegistryMirrors []RegistryMirror `json:"registryMirrors,omitempty"`

	// SandboxImage replaces the runtime's pause image, such as registry.k8s.io/pause:3.10.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][A-Za-z0-9._:/@-]*$`
	// +optional
	SandboxImage string `json:"sandboxImage,omitempty"`

	// PrePullImages are pulled in the background while a node joins, through the mirrors and without pull secrets. The join
	// does not wait for them. Changing them replaces no node. Talos cannot pull them.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	PrePullImages []ImageReference `json:"prePullImages,omitempty"`

	// Proxy is used by the join, the container runtime and the kubelet. Pods do not inherit it.
	// +optional
	Proxy *Proxy `json:"proxy,omitempty"`

	// CACertificates are more certificate authorities for the node to trust, in PEM.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	CACertificates string `json:"caCertificates,omitempty"`
}

// RegistryMirror names where to pull one registry's images from.
type RegistryMirror struct {
	// Registry is the host in images' names, such as docker.io or registry.k8s.io.
	// +kubebuilder:validation:MaxLength=259
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-.a-z0-9]*[a-z0-9])?(:[0-9]{1,5})?$`
	Registry string `json:"registry"`

	// Endpoints are the mirrors' URLs, in order. A path is the whole root of the registry API, such as /v2/dockerhub.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +listType=atomic
	Endpoints []HTTPURL `json:"endpoints"`
}

// Proxy is an HTTP proxy.
type Proxy struct {
	// URL is the proxy for both HTTP and HTTPS, such as http://10.0.0.3:3128.
	URL HTTPURL `json:"url"`

	// NoProxy lists more hosts, domains, addresses and CIDR blocks to reach directly. The API server, the metadata
	// service and private addresses always are.
	// +kubebuilder:validation:MaxItems=128
	// +kubebuilder:validation:items:MaxLength=259
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9.:][A-Za-z0-9._:/-]*$`
	// +listType=set
	// +optional
	NoProxy []string `json:"noProxy,omitempty"`
}

// ImageReference names a container image as a pod does.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="self.matches('^([A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?/)?[a-z0-9]+(([._-]+|/)[a-z0-9]+)*(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?(@sha256:[0-9a-f]{64})?$')",message="must be an image such as nginx:1.29 or registry.example.com/team/app:v2, with no https:// and its path in lower case"
type ImageReference string

// HTTPURL is a URL with no credentials, as anyone who can read the class or reach the metadata service would see them.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[][A-Za-z0-9._:-]+(/[A-Za-z0-9._~/-]*)?$')",message="must be a URL such as https://10.0.0.3:5000, with no user name, password or query"
type HTTPURL string
