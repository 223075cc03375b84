package join

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// secretMaxAge lets a burst of launches share one read, while a rotated token is still used within seconds.
const secretMaxAge = 2 * time.Second

const maxTokenSize = 4096

var oneWord = regexp.MustCompile(`^[!-~]+$`)

func (p *Provider) readSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	if p.assumed != nil {
		if secret, err := p.assumed(name); secret != nil || err != nil {
			return secret, err
		}
	}
	return p.config.Kube.CoreV1().Secrets(p.config.Namespace).Get(ctx, name, metav1.GetOptions{})
}

func (p *Provider) secretValue(ctx context.Context, ref v1alpha1.SecretKeyRef, reason, field string) (string, error) {
	namespace := p.config.Namespace
	secret, err := p.secrets.Get(ctx, ref.Name, secretMaxAge)
	switch {
	case apierrors.IsNotFound(err):
		return "", invalidf(reason, "%s: Secret %s/%s does not exist; "+
			"create it in that namespace, the only one that the controller reads", field, namespace, ref.Name)
	case apierrors.IsForbidden(err):
		return "", invalidf(reason, "%s: the controller may not read Secret %s/%s; grant its service account get on it",
			field, namespace, ref.Name)
	case err != nil:
		return "", fmt.Errorf("reading Secret %s/%s: %w", namespace, ref.Name, err)
	}
	keys := slices.Sorted(maps.Keys(secret.Data))
	key := ref.Key
	if key == "" && len(keys) == 1 {
		key = keys[0]
	}
	value, found := secret.Data[key]
	switch {
	case !found:
		return "", invalidf(reason, "%s.key must name one of the keys of Secret %s/%s, which are %q", field, namespace, ref.Name, keys)
	case strings.TrimSpace(string(value)) == "":
		return "", invalidf(reason, "%s: key %q of Secret %s/%s is empty; fill it in", field, key, namespace, ref.Name)
	}
	return string(value), nil
}

// agentToken reads a k3s or RKE2 token from a Secret, and trims the newline that a token file ends with.
func (p *Provider) agentToken(ctx context.Context, ref v1alpha1.SecretKeyRef, field string) (string, error) {
	value, err := p.secretValue(ctx, ref, ReasonBootstrap, field)
	if err != nil {
		return "", err
	}
	token := strings.Trim(value, " \t\r\n\uFEFF")
	if len(token) > maxTokenSize || !oneWord.MatchString(token) {
		return "", invalidf(ReasonBootstrap, "%s: the value is not a token; "+
			"store the token alone, as one word of printable ASCII within the limit of %d bytes", field, maxTokenSize)
	}
	return token, nil
}
