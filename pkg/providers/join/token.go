package join

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// tokenID is the public half of a claim's token: six base-36 digits.
func tokenID(claimName string) string {
	sum := sha256.Sum256([]byte(claimName))
	digits := strconv.FormatUint(binary.BigEndian.Uint64(sum[:])|1<<63, 36)
	return digits[len(digits)-6:]
}

func tokenSecretName(claimName string) string { return "bootstrap-token-" + tokenID(claimName) }

func (p *Provider) mintToken(ctx context.Context, request *mintRequest) (credential, error) {
	id := tokenID(request.claimName)
	secret := strings.ToLower(rand.Text()[:16])
	_, err := replace(ctx, p.config.Kube.CoreV1().Secrets(metav1.NamespaceSystem), &corev1.Secret{
		ObjectMeta: request.objectMeta(tokenSecretName(request.claimName)),
		Type:       corev1.SecretTypeBootstrapToken,
		StringData: map[string]string{
			"description":                    "Joins the node of NodeClaim " + request.claimName,
			"token-id":                       id,
			"token-secret":                   secret,
			"expiration":                     p.config.Clock.Now().Add(CredentialLifetime).UTC().Format(time.RFC3339),
			"usage-bootstrap-authentication": "true",
			"auth-extra-groups":              "system:bootstrappers:" + string(request.mode) + ":default-node-token",
		},
	})
	return credential{token: id + "." + secret}, err
}

// secureTokenPrefix pins the server's CA in a k3s or RKE2 token. A lone certificate is hashed as its file, and a chain
// as the DER of its root.
func secureTokenPrefix(bundle string) string {
	hashed := []byte(bundle)
	if certificates := certificatesIn(bundle); len(certificates) > 1 {
		options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
		for _, certificate := range certificates[1:] {
			if certificate.CheckSignatureFrom(certificate) == nil {
				options.Roots.AddCert(certificate)
			} else {
				options.Intermediates.AddCert(certificate)
			}
		}
		if chains, err := certificates[0].Verify(options); err == nil {
			hashed = chains[0][len(chains[0])-1].Raw
		}
	}
	return fmt.Sprintf("K10%x::", sha256.Sum256(hashed))
}
