package join

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// maxSkew is how many minor versions a kubelet may be behind the API server.
const maxSkew = 3

var apiServerImage = regexp.MustCompile(`/kube-apiserver[^:/]*:(v\d+\.\d+\.\d+)`)

func isAgent(mode v1alpha1.Mode) bool { return mode == v1alpha1.ModeK3s || mode == v1alpha1.ModeRKE2 }

// versionsFor returns the control plane's version and the one that nodes get.
func (p *Provider) versionsFor(
	ctx context.Context, spec *v1alpha1.Bootstrap, maxAge time.Duration,
) (controlPlane, wanted string, err error) {
	mode := spec.Mode()
	oldest, err := p.versions.Recent(ctx, string(mode), maxAge)
	if err != nil {
		return "", "", err
	}
	controlPlane = fmt.Sprintf("v%d.%d.%d", oldest.Major(), oldest.Minor(), oldest.Patch())
	if isAgent(mode) && strings.HasPrefix(oldest.BuildMetadata(), string(mode)) {
		controlPlane += "+" + oldest.BuildMetadata()
	} else if isAgent(mode) && spec.PinnedVersion() == "" {
		return "", "", invalidf(ReasonBootstrap, "the control plane's version v%s is not a release of %s; "+
			"choose another mode, or set spec.bootstrap.%s.version", oldest, mode, mode)
	}
	if spec.PinnedVersion() == "" {
		return controlPlane, controlPlane, nil
	}
	pinned, err := version.ParseSemantic(spec.PinnedVersion())
	switch {
	case err != nil:
		return "", "", invalidf(ReasonBootstrap, "spec.bootstrap.%s.version must be a full version such as %s", mode, controlPlane)
	case pinned.GreaterThan(oldest) && !samePatch(pinned, oldest):
		return "", "", invalidf(ReasonBootstrap, "spec.bootstrap.%s.version %s is newer than the control plane's %s; "+
			"upgrade the control plane first, or remove the field", mode, spec.PinnedVersion(), controlPlane)
	case pinned.Minor()+maxSkew < oldest.Minor():
		return "", "", invalidf(ReasonBootstrap, "spec.bootstrap.%s.version %s is over %d minor versions behind the control plane's %s; "+
			"raise it, or remove the field", mode, spec.PinnedVersion(), maxSkew, controlPlane)
	}
	return controlPlane, spec.PinnedVersion(), nil
}

// Older also orders the releases of k3s and RKE2, which count in the build metadata that semantic versions ignore.
func Older(a, b *version.Version) bool {
	x, y := a.BuildMetadata(), b.BuildMetadata()
	return a.LessThan(b) || (a.EqualTo(b) && cmp.Or(len(x)-len(y), cmp.Compare(x, y)) < 0)
}

func samePatch(a, b *version.Version) bool {
	return a.Major() == b.Major() && a.Minor() == b.Minor() && a.Patch() == b.Patch()
}

// oldestServer returns the lowest version among the API servers. While several are being upgraded, the one that answers
// changes from call to call; following it would replace nodes back and forth, with some newer than a server.
func (p *Provider) oldestServer(ctx context.Context, mode v1alpha1.Mode) (*version.Version, error) {
	body, err := p.config.Kube.Discovery().RESTClient().Get().AbsPath("/version").DoRaw(ctx)
	var info apiversion.Info
	if err == nil {
		err = json.Unmarshal(body, &info)
	}
	if err != nil {
		return nil, fmt.Errorf("asking for the control plane's version: %w", err)
	}
	oldest, err := version.ParseSemantic(info.GitVersion)
	if err != nil {
		return nil, fmt.Errorf("reading the control plane's version: %w", err)
	}
	others, err := p.serverVersions(ctx, mode)
	if err != nil {
		return nil, fmt.Errorf("listing the control plane's servers: %w", err)
	}
	for _, text := range others {
		if other, err := version.ParseSemantic(text); err == nil && Older(other, oldest) {
			oldest = other
		}
	}
	return oldest, nil
}

// agentServers lists the servers of k3s or RKE2.
func (p *Provider) agentServers(ctx context.Context) ([]corev1.Node, error) {
	options := metav1.ListOptions{LabelSelector: "node-role.kubernetes.io/control-plane", ResourceVersion: "0"}
	nodes, err := p.config.Kube.CoreV1().Nodes().List(ctx, options)
	if err != nil {
		return nil, err
	}
	return nodes.Items, nil
}

// serverVersions reads k3s and RKE2 servers from their Nodes, and others from their static pods. UKS shows neither.
func (p *Provider) serverVersions(ctx context.Context, mode v1alpha1.Mode) ([]string, error) {
	var found []string
	switch {
	case isAgent(mode):
		nodes, err := p.agentServers(ctx)
		if err != nil {
			return nil, err
		}
		for i := range nodes {
			if text := nodes[i].Status.NodeInfo.KubeletVersion; strings.Contains(text, "+"+string(mode)) {
				found = append(found, text)
			}
		}
	case mode != v1alpha1.ModeUKS:
		options := metav1.ListOptions{LabelSelector: "tier=control-plane", ResourceVersion: "0"}
		pods, err := p.config.Kube.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range pods.Items {
			if match := apiServerImage.FindStringSubmatch(pods.Items[i].Spec.Containers[0].Image); match != nil {
				found = append(found, match[1])
			}
		}
	}
	return found, nil
}
