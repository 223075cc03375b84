package rig

import (
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	kubefake "k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// k3sCluster stands for a k3s control plane that has the Secret which JoiningSpec names.
type k3sCluster struct{ *kubefake.Clientset }

func newClientset() k3sCluster {
	return k3sCluster{kubefake.NewClientset(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: "join", Namespace: "kube-system"},
		Data: map[string][]byte{
			"k3s": []byte("agent-token"), "talos": []byte("machine: {type: worker}"),
			"kubespan": []byte("machine: {type: worker, network: {kubespan: {enabled: true}}}"),
		},
	})}
}

// Discovery answers every request with the version. The fake clientset's own has no REST client to ask.
func (k3sCluster) Discovery() discovery.DiscoveryInterface {
	return discovery.NewDiscoveryClient(&restfake.RESTClient{
		NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
		Client: restfake.CreateHTTPClient(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"gitVersion": "v1.34.3+k3s1"}`))}, nil
		}),
	})
}

// JoiningSpec returns a spec in the mode k3s or talos, which need no credential to be minted.
func JoiningSpec(mode v1alpha1.Mode) v1alpha1.UpCloudNodeClassSpec {
	secret := v1alpha1.SecretKeyRef{Name: "join", Key: string(mode)}
	if mode == v1alpha1.ModeTalos {
		return v1alpha1.UpCloudNodeClassSpec{Bootstrap: &v1alpha1.Bootstrap{Talos: &v1alpha1.TalosBootstrap{MachineConfigSecretRef: secret}}}
	}
	return v1alpha1.UpCloudNodeClassSpec{Bootstrap: &v1alpha1.Bootstrap{K3s: &v1alpha1.AgentBootstrap{ServerURL: "https://172.16.0.2:6443", TokenSecretRef: &secret}}}
}
