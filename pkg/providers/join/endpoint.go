package join

import (
	"cmp"
	"context"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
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
	endpoint := StatedEndpoint(spec)
	switch {
	case endpoint != "":
	case spec.Mode() == v1alpha1.ModeUKS:
		endpoint, _ = p.uksEndpoints.Recent(ctx, spec.UKS.ClusterID, uksEndpointMaxAge)
	case spec.Mode() == v1alpha1.ModeKubeadm:
		endpoint, _ = p.kubeadmEndpoint.Recent(ctx, "", resolveMaxAge)
	}
	return endpoint
}
