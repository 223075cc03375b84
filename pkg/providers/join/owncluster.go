package join

import (
	"bytes"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	certutil "k8s.io/client-go/util/cert"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// How long a Comparison is cached, since each one downloads a kubeconfig. A match is cached for uksEndpointMaxAge.
const (
	unmatchedMaxAge  = 30 * time.Minute
	unansweredMaxAge = 5 * time.Minute
)

// Relation is how a UKS cluster relates to the cluster that the controller runs against.
type Relation int

const (
	// RelationUnanswered means that the evidence could not be fetched just now.
	RelationUnanswered Relation = iota
	// RelationUnproven means that the evidence is missing, or points both ways.
	RelationUnproven
	RelationSame
	RelationOther
)

// Comparison is a Relation and, unless the clusters are the same, the grounds for it. It holds no secret.
type Comparison struct {
	Relation Relation
	Grounds  string
}

// CompareCluster tells whether a UKS cluster is this one. Only certificate authorities prove anything: a cluster has
// several addresses, and the controller's own credentials may be for a proxy.
func (p *Provider) CompareCluster(ctx context.Context, clusterID string) Comparison {
	rootCA, err := p.rootCA.Recent(ctx, string(v1alpha1.ModeUKS), resolveMaxAge)
	if err != nil {
		return Comparison{RelationUnanswered, "ConfigMap kube-public/kube-root-ca.crt cannot be read"}
	}
	if len(certificatesIn(rootCA)) == 0 {
		return Comparison{RelationUnproven, noRootCA}
	}
	// With the CA in the key, a rotated one is never compared with a kubeconfig from before the rotation.
	key := clusterID + "\n" + rootCA
	maxAge := uksEndpointMaxAge
	if last, known := p.comparisons.Peek(key, maxAge); known && last.Relation == RelationUnanswered {
		maxAge = unansweredMaxAge
	} else if known && last.Relation != RelationSame {
		maxAge = unmatchedMaxAge
	}
	comparison, err := p.comparisons.Recent(ctx, key, maxAge)
	if err != nil {
		return Comparison{RelationUnanswered, "its kubeconfig cannot be read"}
	}
	return comparison
}

// compare returns a failed lookup as a Comparison rather than an error, so that the failure is cached too.
func (p *Provider) compare(ctx context.Context, key string) (Comparison, error) {
	clusterID, rootCA, _ := strings.Cut(key, "\n")
	server, err := p.config.UpCloud.GetKubernetesServer(ctx, clusterID)
	failure := upcloud.AsError(err)
	theirs := certificatesIn(server.CABundle)
	switch {
	case failure.Kind == upcloud.KindForbidden:
		return Comparison{RelationUnproven, fmt.Sprintf("the UpCloud account may not read its kubeconfig (%s)", failure.Summary())}, nil
	case failure.Kind != "":
		return Comparison{RelationUnanswered, fmt.Sprintf("its kubeconfig cannot be read (%s)", failure.Summary())}, nil
	case len(theirs) == 0:
		return Comparison{RelationUnproven, "its kubeconfig names no certificate authority"}, nil
	case shareAuthority(theirs, certificatesIn(rootCA)):
		return Comparison{Relation: RelationSame}, nil
	case p.connectsLike(server.Endpoint, theirs):
		return Comparison{RelationUnproven, "its certificate authority is not the one in kube-root-ca.crt, " +
			"though the controller connects with its address or authority"}, nil
	default:
		return Comparison{RelationOther, "its kubeconfig and this cluster's kube-root-ca.crt have no certificate authority in common"}, nil
	}
}

// connectsLike reports whether the controller itself uses a kubeconfig's address or trusts its authority.
func (p *Provider) connectsLike(endpoint string, authorities []*x509.Certificate) bool {
	own := p.config.RESTConfig
	sameAddress := own != nil && strings.TrimRight(own.Host, "/") == strings.TrimRight(endpoint, "/")
	return sameAddress || shareAuthority(authorities, certificatesIn(p.ownCA()))
}

func certificatesIn(bundle string) []*x509.Certificate {
	certificates, _ := certutil.ParseCertsPEM([]byte(bundle))
	return certificates
}

// shareAuthority also accepts an authority that was issued anew with the same key, or that one in the other bundle signed.
func shareAuthority(these, those []*x509.Certificate) bool {
	return slices.ContainsFunc(these, func(a *x509.Certificate) bool {
		return slices.ContainsFunc(those, func(b *x509.Certificate) bool {
			sameKey := bytes.Equal(a.RawSubjectPublicKeyInfo, b.RawSubjectPublicKeyInfo)
			return sameKey || a.CheckSignatureFrom(b) == nil || b.CheckSignatureFrom(a) == nil
		})
	})
}

// SafeVersion returns a version that no API server is behind. While they may be changing, the one that answers may be
// ahead of the others, so the result is also no newer than the newest kubelet.
func (p *Provider) SafeVersion(ctx context.Context, changing bool) (*version.Version, error) {
	safe, err := p.versions.Recent(ctx, string(v1alpha1.ModeUKS), resolveMaxAge)
	if err != nil || !changing {
		return safe, err
	}
	nodes, err := p.config.Kube.CoreV1().Nodes().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return nil, fmt.Errorf("listing the Nodes for their versions: %w", err)
	}
	var newest *version.Version
	for i := range nodes.Items {
		kubelet, err := version.ParseSemantic(nodes.Items[i].Status.NodeInfo.KubeletVersion)
		if err == nil && (newest == nil || newest.LessThan(kubelet)) {
			newest = kubelet
		}
	}
	if newest != nil && newest.LessThan(safe) {
		return newest, nil
	}
	return safe, nil
}
