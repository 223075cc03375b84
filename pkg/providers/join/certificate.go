package join

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	certificatesclient "k8s.io/client-go/kubernetes/typed/certificates/v1"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	nodeUserPrefix = "system:node:"
	nodesGroup     = "system:nodes"
	kubeletSigner  = certificatesv1.KubeAPIServerClientKubeletSignerName
	signingTimeout = 30 * time.Second
	// clockSkew is how far the signer's clock may be ahead of ours.
	clockSkew = 10 * time.Minute
)

func requestName(claimName string) string { return "karpenter-" + v1alpha1.Digest(claimName) }

func (p *Provider) requests() certificatesclient.CertificateSigningRequestInterface {
	return p.config.Kube.CertificatesV1().CertificateSigningRequests()
}

func (p *Provider) mintCertificate(ctx context.Context, request *mintRequest) (credential, error) {
	keyPEM, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return credential{}, err
	}
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return credential{}, err
	}
	subject := &pkix.Name{CommonName: nodeUserPrefix + request.hostname, Organization: []string{nodesGroup}}
	requestPEM, err := certutil.MakeCSR(key, subject, nil, nil)
	if err != nil {
		return credential{}, err
	}
	filed, err := replace(ctx, p.requests(), &certificatesv1.CertificateSigningRequest{
		ObjectMeta: request.objectMeta(requestName(request.claimName)),
		Spec: certificatesv1.CertificateSigningRequestSpec{
			Request:           requestPEM,
			SignerName:        kubeletSigner,
			ExpirationSeconds: new(int32(CredentialLifetime / time.Second)),
			Usages:            []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature, certificatesv1.UsageClientAuth},
		},
	})
	if err != nil {
		return credential{}, err
	}
	issued, err := p.awaitCertificate(ctx, filed)
	if err != nil {
		return credential{}, err
	}
	certificates, err := certutil.ParseCertsPEM(issued)
	if err != nil {
		return credential{}, err
	}
	if end := certificates[0].NotAfter; end.After(p.config.Clock.Now().Add(CredentialLifetime + clockSkew)) {
		return credential{}, fmt.Errorf("the cluster's signer ignored the lifetime of %s and issued a certificate that lasts until %s, "+
			"too long to put in user data", CredentialLifetime, end.Format(time.RFC3339))
	}
	return credential{certificate: string(issued), key: string(keyPEM)}, nil
}

func (p *Provider) awaitCertificate(ctx context.Context, filed *certificatesv1.CertificateSigningRequest) ([]byte, error) {
	// A conflict means that another approver was quicker.
	if err := p.approve(ctx, filed, "The certificate joins a node that Karpenter is launching."); err != nil && !apierrors.IsConflict(err) {
		return nil, err
	}
	var issued []byte
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, signingTimeout, false, func(ctx context.Context) (bool, error) {
		current, err := p.requests().Get(ctx, filed.Name, metav1.GetOptions{})
		if err != nil {
			return false, err
		}
		for _, condition := range current.Status.Conditions {
			if condition.Type == certificatesv1.CertificateDenied || condition.Type == certificatesv1.CertificateFailed {
				return false, fmt.Errorf("%s: %s", condition.Type, condition.Message)
			}
		}
		issued = current.Status.Certificate
		return len(issued) > 0, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for the cluster to sign CertificateSigningRequest %s: %w", filed.Name, err)
	}
	return issued, nil
}

func (p *Provider) approve(ctx context.Context, request *certificatesv1.CertificateSigningRequest, why string) error {
	request.Status.Conditions = append(request.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KarpenterApproved", Message: why,
	})
	_, err := p.requests().UpdateApproval(ctx, request.Name, request, metav1.UpdateOptions{})
	return err
}

// ApproveRenewals approves the requests in which these nodes ask for a client certificate in their own name. Most
// clusters do so themselves. In one that does not, a node would never register, or be cut off within a year.
func (p *Provider) ApproveRenewals(ctx context.Context, nodeNames []string) error {
	if len(nodeNames) == 0 {
		return nil
	}
	if allowed, err := p.allowed(ctx, listRequests); err != nil || !allowed {
		return err
	}
	requests, err := p.requests().List(ctx, metav1.ListOptions{
		FieldSelector: "spec.signerName=" + kubeletSigner, ResourceVersion: "0",
	})
	if err != nil {
		return fmt.Errorf("listing signing requests: %w", err)
	}
	var errs []error
	ours := lo.Keyify(nodeNames)
	for i := range requests.Items {
		request := &requests.Items[i]
		name, isNode := strings.CutPrefix(request.Spec.Username, nodeUserPrefix)
		if !isNode || len(request.Status.Conditions) > 0 || !lo.HasKey(ours, name) || !asksForOwnName(request) {
			continue
		}
		err := p.approve(ctx, request, "A node that Karpenter launched is renewing its own certificate.")
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func asksForOwnName(request *certificatesv1.CertificateSigningRequest) bool {
	block, _ := pem.Decode(request.Spec.Request)
	if block == nil {
		return false
	}
	parsed, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return false
	}
	isOwnName := parsed.Subject.CommonName == request.Spec.Username && slices.Equal(parsed.Subject.Organization, []string{nodesGroup})
	hasOtherNames := len(parsed.DNSNames)+len(parsed.IPAddresses)+len(parsed.EmailAddresses)+len(parsed.URIs) > 0
	clientOnly := lo.Every([]certificatesv1.KeyUsage{
		certificatesv1.UsageDigitalSignature, certificatesv1.UsageKeyEncipherment, certificatesv1.UsageClientAuth,
	}, request.Spec.Usages)
	return isOwnName && !hasOtherNames && clientOnly && slices.Contains(request.Spec.Groups, nodesGroup)
}
