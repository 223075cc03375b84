package join

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

const defaultDownloadURL = "https://dl.k8s.io/release"

// addJoin discovers what the class's mode needs.
func (p *Provider) addJoin(ctx context.Context, r *recipe, class *v1alpha1.UpCloudNodeClass, maxAge time.Duration) error {
	spec := class.Spec.Bootstrap
	if spec.Mode() == "" {
		return nil
	}
	controlPlane, wanted, err := p.versionsFor(ctx, spec, maxAge)
	if err != nil {
		return err
	}
	if spec.UKS == nil {
		r.KubernetesVersion = wanted
	}
	switch {
	case spec.UKS != nil:
		r.join, err = p.uks(ctx, class, controlPlane, maxAge)
	case spec.Kubeadm != nil:
		var cluster bootstrap.Cluster
		cluster, err = p.cluster(ctx, spec, &spec.Kubeadm.ControlPlane, controlPlane, maxAge)
		r.join = func(secret credential) bootstrap.Join {
			return &bootstrap.Kubeadm{Cluster: cluster, KubeletVersion: wanted, Token: secret.token}
		}
	case spec.Talos != nil:
		var config string
		config, err = p.secretValue(ctx, spec.Talos.MachineConfigSecretRef, ReasonBootstrap, "spec.bootstrap.talos.machineConfigSecretRef")
		r.KubeSpan = bootstrap.UsesKubeSpan(config)
		r.join = func(secret credential) bootstrap.Join {
			return &bootstrap.Talos{MachineConfig: config, KubeletVersion: wanted, CloudControllerManager: p.config.CloudControllerManager, Masked: secret.masked}
		}
	default:
		r.join, err = p.agent(ctx, spec, wanted, maxAge)
	}
	return err
}

func (p *Provider) cluster(
	ctx context.Context, spec *v1alpha1.Bootstrap, overrides *v1alpha1.ControlPlane, version string, maxAge time.Duration,
) (cluster bootstrap.Cluster, err error) {
	cluster = bootstrap.Cluster{
		Endpoint:               overrides.Endpoint,
		CABundle:               overrides.CABundle,
		Version:                version,
		DownloadURL:            strings.TrimRight(cmp.Or(overrides.DownloadURL, defaultDownloadURL), "/"),
		CloudControllerManager: p.config.CloudControllerManager,
	}
	switch {
	case cluster.Endpoint != "":
	case spec.UKS != nil:
		cluster.Endpoint, err = p.uksEndpoints.Recent(ctx, spec.UKS.ClusterID, max(maxAge, uksEndpointMaxAge))
	default:
		cluster.Endpoint, err = p.kubeadmEndpoint.Recent(ctx, "", maxAge)
	}
	if err != nil {
		return cluster, err
	}
	if cluster.CABundle == "" {
		cluster.CABundle, err = p.clusterCA.Recent(ctx, string(spec.Mode()), maxAge)
	} else if cluster.CABundle, err = certificatesOnly(cluster.CABundle); err != nil {
		err = invalidf(ReasonBootstrap, "spec.bootstrap.%s.caBundle must be certificates in PEM, not encoded further: %v", spec.Mode(), err)
	}
	return cluster, err
}

func (p *Provider) uks(ctx context.Context, class *v1alpha1.UpCloudNodeClass, version string, maxAge time.Duration) (func(credential) bootstrap.Join, error) {
	spec := class.Spec.Bootstrap
	cluster, err := p.cluster(ctx, spec, &spec.UKS.ControlPlane, version, maxAge)
	settings, _, _ := class.Spec.Kubelet.Fold() // the class's validation reports the error
	dns := settings.ClusterDNS
	if err == nil && len(dns) == 0 {
		dns, err = p.clusterDNS.Recent(ctx, "", maxAge)
	}
	return func(secret credential) bootstrap.Join {
		return &bootstrap.UKS{
			Cluster: cluster, ClusterDNS: dns, ClusterDomain: cmp.Or(spec.UKS.ClusterDomain, "cluster.local"),
			Certificate: secret.certificate, Key: secret.key,
		}
	}, err
}

func (p *Provider) agent(ctx context.Context, spec *v1alpha1.Bootstrap, version string, maxAge time.Duration) (func(credential) bootstrap.Join, error) {
	mode, agent := spec.Mode(), cmp.Or(spec.K3s, spec.RKE2)
	// A node must not wait for the built-in cloud controller: older releases would replace its instance type with "k3s".
	builtIn, err := p.builtInCloudController.Recent(ctx, string(mode), maxAge)
	if err != nil {
		return nil, err
	}
	// The whole token comes from a Secret, or its start pins the CA and the rest is minted.
	var start string
	if agent.TokenSecretRef != nil {
		start, err = p.agentToken(ctx, *agent.TokenSecretRef, "spec.bootstrap."+string(mode)+".tokenSecretRef")
	} else {
		start, err = p.clusterCA.Recent(ctx, string(mode), maxAge)
		start = secureTokenPrefix(start)
	}
	return func(secret credential) bootstrap.Join {
		token := start + secret.token
		switch {
		case secret.masked:
			token = bootstrap.Mask
		case agent.TokenSecretRef != nil:
			token = start
		}
		return &bootstrap.Agent{
			Distribution: string(mode), ServerURL: agent.ServerURL, Version: version, Token: token,
			InstallerURL: cmp.Or(agent.InstallerURL, "https://get."+string(mode)+".io"), CloudControllerManager: p.config.CloudControllerManager && !builtIn,
		}
	}, err
}
