package join

import (
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var (
	readKubeProxy = permission{Verb: "get", Resource: "configmaps", Name: "kube-proxy", Namespace: metav1.NamespaceSystem}
	// withoutContainerd matches UpCloud's templates of distributions whose default repositories have no containerd.
	withoutContainerd = regexp.MustCompile(`^(Rocky|AlmaLinux|CentOS)`)
)

// checkPublicTemplate rejects a NodeClass whose nodes could not work on an unmodified public template. One with user data or
// a private template is not checked, as the user may have supplied what is missing.
func (p *Provider) checkPublicTemplate(ctx context.Context, class *v1alpha1.UpCloudNodeClass) error {
	spec, template := &class.Spec, class.Status.StorageTemplate
	mode := spec.Bootstrap.Mode()
	hasUserData := spec.UserData != "" || spec.UserDataSecretRef != nil
	// Only a private template has a tier.
	isPublic := template != nil && template.Tier == ""
	if (mode != v1alpha1.ModeKubeadm && mode != v1alpha1.ModeUKS) || hasUserData || !isPublic {
		return nil
	}
	if withoutContainerd.MatchString(template.Title) {
		return invalidf(ReasonBootstrap, "spec.storage: the template %q has no containerd, nor do its repositories; "+
			"use Ubuntu or Debian, or install containerd in a template of your own or from spec.userData", template.Title)
	}
	if mode != v1alpha1.ModeKubeadm {
		return nil
	}
	if spec.Bootstrap.Kubeadm.Endpoint == "" {
		endpoint, err := p.kubeadmEndpoint.Recent(ctx, "", resolveMaxAge)
		if err != nil {
			return err
		}
		if p.needsHostSetup(endpoint) {
			return invalidf(ReasonBootstrap, "ConfigMap kube-public/cluster-info names the API server %s, "+
				"which a new server cannot reach; "+
				"set spec.bootstrap.kubeadm.endpoint to an address that is in the API server's certificate", endpoint)
		}
	}
	endpoint, err := p.kubeProxyEndpoint.Recent(ctx, "", resolveMaxAge)
	if err == nil && p.needsHostSetup(endpoint) {
		return invalidf(ReasonBootstrap, "ConfigMap kube-system/kube-proxy names the API server %s, which a new server cannot reach, "+
			"so Services would not work on it; give kube-proxy a real address, or set up that address from spec.userData", endpoint)
	}
	return err
}

// needsHostSetup recognises the two addresses that Kubespray prepares on each of its nodes: a load balancer on
// loopback, and a name in /etc/hosts.
func (p *Provider) needsHostSetup(endpoint string) bool {
	// A cluster that the controller itself reaches on loopback is a local one, whose nodes may do the same.
	local := p.config.RESTConfig != nil && isLoopback(hostOf(p.config.RESTConfig.Host))
	return (isLoopback(hostOf(endpoint)) && !local) || strings.HasSuffix(hostOf(endpoint), ".kubernetes.local")
}

func hostOf(endpoint string) string {
	parsed, err := url.Parse(endpoint)
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || (err == nil && address.IsLoopback())
}

// findKubeProxyEndpoint returns "" if the cluster has no kube-proxy, or the controller may not look.
func (p *Provider) findKubeProxyEndpoint(ctx context.Context, _ string) (string, error) {
	if allowed, err := p.allowed(ctx, readKubeProxy); err != nil || !allowed {
		return "", err
	}
	kubeconfig, err := p.configMapValue(ctx, readKubeProxy.Namespace, readKubeProxy.Name, "kubeconfig.conf")
	return serverIn(kubeconfig), err
}
