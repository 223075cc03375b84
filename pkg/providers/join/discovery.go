package join

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const noRootCA = "ConfigMap kube-public/kube-root-ca.crt is missing or holds no certificate"

// findBuiltInCloudController reports whether k3s or RKE2 runs its own cloud controller, which shows in its servers' provider IDs.
func (p *Provider) findBuiltInCloudController(ctx context.Context, mode v1alpha1.Mode) (bool, error) {
	servers, err := p.agentServers(ctx)
	if err != nil {
		return false, fmt.Errorf("listing the control plane's servers: %w", err)
	}
	return slices.ContainsFunc(servers, func(node corev1.Node) bool {
		return strings.HasPrefix(node.Spec.ProviderID, string(mode)+"://")
	}), nil
}

// findClusterCA returns the CA bundle byte for byte, as k3s pins its hash. It prefers the kube-root-ca.crt ConfigMap to
// the controller's own kubeconfig, which may be for a proxy in front of the API server.
func (p *Provider) findClusterCA(ctx context.Context, mode v1alpha1.Mode) (string, error) {
	bundle, err := p.findRootCA(ctx, mode)
	if err != nil {
		return "", err
	}
	if bundle == "" {
		bundle = p.ownCA()
	}
	if len(certificatesIn(bundle)) > 0 {
		return bundle, nil
	}
	field := "caBundle"
	if isAgent(mode) {
		field = "tokenSecretRef"
	}
	return "", invalidf(ReasonBootstrap, "%s; set spec.bootstrap.%s.%s", noRootCA, mode, field)
}

func (p *Provider) findRootCA(ctx context.Context, mode v1alpha1.Mode) (string, error) {
	return p.publicValue(ctx, mode, "kube-root-ca.crt", "ca.crt")
}

// ownCA returns the CA bundle with which the controller itself connects, or "".
func (p *Provider) ownCA() string {
	if p.config.RESTConfig == nil {
		return ""
	}
	own := rest.CopyConfig(p.config.RESTConfig)
	if rest.LoadTLSFiles(own) != nil {
		return ""
	}
	return string(own.CAData)
}

// publicValue reads from a ConfigMap in kube-public, which the chart lets the controller read only for an enabled mode.
func (p *Provider) publicValue(ctx context.Context, mode v1alpha1.Mode, name, key string) (string, error) {
	value, err := p.configMapValue(ctx, metav1.NamespacePublic, name, key)
	if apierrors.IsForbidden(err) {
		return "", notEnabled(mode, "get ConfigMap kube-public/"+name)
	}
	return value, err
}

// configMapValue returns "" if the ConfigMap or its key is missing.
func (p *Provider) configMapValue(ctx context.Context, namespace, name, key string) (string, error) {
	configMap, err := p.config.Kube.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading ConfigMap %s/%s: %w", namespace, name, err)
	}
	return lo.FromPtr(configMap).Data[key], nil
}

// certificatesOnly drops anything else in a PEM file, such as a key that was pasted along.
func certificatesOnly(bundle string) (string, error) {
	certificates, err := certutil.ParseCertsPEM([]byte(bundle))
	if err != nil {
		return "", err
	}
	encoded, err := certutil.EncodeCertificates(certificates...)
	return string(encoded), err
}

func (p *Provider) findClusterDNS(ctx context.Context, _ string) ([]string, error) {
	services, err := p.config.Kube.CoreV1().Services(metav1.NamespaceSystem).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("looking for the cluster's DNS Service: %w", err)
	}
	for _, matches := range []func(*corev1.Service) bool{
		func(s *corev1.Service) bool { return s.Name == "kube-dns" },
		func(s *corev1.Service) bool { return s.Name == "coredns" },
		func(s *corev1.Service) bool {
			return s.Labels["k8s-app"] == "kube-dns" &&
				slices.ContainsFunc(s.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == 53 })
		},
	} {
		for i := range services.Items {
			service := &services.Items[i]
			if _, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil && matches(service) {
				return []string{service.Spec.ClusterIP}, nil
			}
		}
	}
	return nil, invalidf(ReasonBootstrap, "kube-system has no kube-dns or coredns Service with a cluster IP; set spec.kubelet.clusterDNS")
}
