package join

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// StatedEndpoint returns the API server's URL if the class itself gives it.
func StatedEndpoint(spec *v1alpha1.Bootstrap) string {
	switch spec.Mode() {
	case v1alpha1.ModeUKS:
		return spec.UKS.Endpoint
	case v1alpha1.ModeKubeadm:
		return spec.Kubeadm.Endpoint
	case v1alpha1.ModeK3s, v1alpha1.ModeRKE2:
		return cmp.Or(spec.K3s, spec.RKE2).ServerURL
	default:
		return ""
	}
}

// Endpoint returns the URL that a class's nodes join at. It is "" if that is inside a Talos config or the class's own
// user data, or if it cannot be found, which Resolve reports.
func (p *Provider) Endpoint(ctx context.Context, spec *v1alpha1.Bootstrap) string {
	endpoint, _ := p.endpoint(ctx, spec, resolveMaxAge)
	return endpoint
}

func (p *Provider) endpoint(ctx context.Context, spec *v1alpha1.Bootstrap, maxAge time.Duration) (string, error) {
	switch stated := StatedEndpoint(spec); {
	case stated == "" && spec.Mode() == v1alpha1.ModeUKS:
		return p.uksEndpoints.Recent(ctx, spec.UKS.ClusterID, max(maxAge, uksEndpointMaxAge))
	case stated == "" && spec.Mode() == v1alpha1.ModeKubeadm:
		return p.kubeadmEndpoint.Recent(ctx, "", maxAge)
	default:
		return stated, nil
	}
}

// uksEndpointMaxAge is long because the answer that holds the endpoint also holds an administrator's credentials.
const uksEndpointMaxAge = 6 * time.Hour

func (p *Provider) findUKSEndpoint(ctx context.Context, clusterID string) (string, error) {
	server, err := p.config.UpCloud.GetKubernetesServer(ctx, clusterID)
	if err != nil && ctx.Err() == nil && !upcloud.KindOf(err).Temporary() {
		return "", invalidf(ReasonBootstrap, "cannot find the API server of the cluster in spec.bootstrap.uks.clusterID: %v; "+
			"check the ID and the account's access, or set spec.bootstrap.uks.endpoint", err)
	}
	return server.Endpoint, err
}

func (p *Provider) findKubeadmEndpoint(ctx context.Context, _ string) (string, error) {
	text, err := p.publicValue(ctx, v1alpha1.ModeKubeadm, "cluster-info", "kubeconfig")
	if err != nil {
		return "", err
	}
	if server := serverIn(text); server != "" {
		return server, nil
	}
	return "", invalidf(ReasonBootstrap, "ConfigMap kube-public/cluster-info is missing or names no API server; "+
		"set spec.bootstrap.kubeadm.endpoint")
}

// serverIn returns the first server of a kubeconfig, or "".
func serverIn(kubeconfig string) string {
	if config, err := clientcmd.Load([]byte(kubeconfig)); err == nil {
		for _, name := range slices.Sorted(maps.Keys(config.Clusters)) {
			if server := config.Clusters[name].Server; server != "" {
				return server
			}
		}
	}
	return ""
}
