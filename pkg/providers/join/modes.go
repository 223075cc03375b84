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

// joinFunc completes the settings of a join mode with a node's credential.
type joinFunc func(credential) bootstrap.Join

// addJoin discovers what the class's mode needs.
func (p *Provider) addJoin(ctx context.Context, in *inputs, class *v1alpha1.UpCloudNodeClass, maxAge time.Duration) error {
	spec := class.Spec.Bootstrap
	if spec.Mode() == "" {
		return nil
	}
	controlPlane, wanted, err := p.versionsFor(ctx, spec, maxAge)
	if err != nil {
		return err
	}
	if spec.UKS == nil {
		in.KubernetesVersion = wanted
	}
	switch {
	case spec.UKS != nil:
		in.join, err = p.uks(ctx, class, controlPlane, maxAge)
	case spec.Kubeadm != nil:
		var cluster bootstrap.Cluster
		cluster, err = p.cluster(ctx, spec, &spec.Kubeadm.ControlPlane, controlPlane, maxAge)
		in.join = func(secret credential) bootstrap.Join {
			return &bootstrap.Kubeadm{Cluster: cluster, KubeletVersion: wanted, Token: secret.token}
		}
	case spec.Talos != nil:
		var config string
		const field = "spec.bootstrap.talos.machineConfigSecretRef"
		config, err = p.secretValue(ctx, spec.Talos.MachineConfigSecretRef, ReasonBootstrap, field)
		in.KubeSpan = bootstrap.UsesKubeSpan(config)
		in.join = func(secret credential) bootstrap.Join {
			return &bootstrap.Talos{
				MachineConfig: config, KubeletVersion: wanted, Masked: secret.masked,
				CloudControllerManager: p.config.CloudControllerManager,
			}
		}
	default:
		in.join, err = p.agent(ctx, spec, wanted, maxAge)
	}
	return err
}

func (p *Provider) cluster(
	ctx context.Context, spec *v1alpha1.Bootstrap, overrides *v1alpha1.ControlPlane, version string, maxAge time.Duration,
) (bootstrap.Cluster, error) {
	endpoint, err := p.endpoint(ctx, spec, maxAge)
	if err != nil {
		return bootstrap.Cluster{}, err
	}
	cluster := bootstrap.Cluster{
		Endpoint:               endpoint,
		Version:                version,
		DownloadURL:            strings.TrimRight(cmp.Or(overrides.DownloadURL, defaultDownloadURL), "/"),
		CloudControllerManager: p.config.CloudControllerManager,
	}
	if overrides.CABundle == "" {
		cluster.CABundle, err = p.clusterCA.Recent(ctx, string(spec.Mode()), maxAge)
		return cluster, err
	}
	if cluster.CABundle, err = certificatesOnly(overrides.CABundle); err != nil {
		err = invalidf(ReasonBootstrap, "spec.bootstrap.%s.caBundle must be certificates in PEM, not encoded further: %v", spec.Mode(), err)
	}
	return cluster, err
}

func (p *Provider) uks(ctx context.Context, class *v1alpha1.UpCloudNodeClass, version string, maxAge time.Duration) (joinFunc, error) {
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

func (p *Provider) agent(ctx context.Context, spec *v1alpha1.Bootstrap, version string, maxAge time.Duration) (joinFunc, error) {
	mode := string(spec.Mode())
	agent := cmp.Or(spec.K3s, spec.RKE2)
	// A node must not wait for the built-in cloud controller: older releases would replace its instance type with "k3s".
	builtIn, err := p.builtInCloudController.Recent(ctx, mode, maxAge)
	if err != nil {
		return nil, err
	}
	var storedToken, clusterCA string
	if agent.TokenSecretRef != nil {
		storedToken, err = p.agentToken(ctx, *agent.TokenSecretRef, "spec.bootstrap."+mode+".tokenSecretRef")
	} else {
		clusterCA, err = p.clusterCA.Recent(ctx, mode, maxAge)
	}
	return func(secret credential) bootstrap.Join {
		token := bootstrap.Mask
		if !secret.masked {
			token = cmp.Or(storedToken, secureTokenPrefix(clusterCA)+secret.token)
		}
		return &bootstrap.Agent{
			Distribution: mode, ServerURL: agent.ServerURL, Version: version, Token: token,
			InstallerURL:           cmp.Or(agent.InstallerURL, "https://get."+mode+".io"),
			CloudControllerManager: p.config.CloudControllerManager && !builtIn,
		}
	}, err
}
