package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
)

// CredentialLifetime outlasts the 15 minutes that core gives a claim to register.
const CredentialLifetime = 20 * time.Minute

type credentialKind int

const (
	noCredential credentialKind = iota
	bootstrapToken
	clientCertificate
)

type credential struct {
	token, certificate, key string
	masked                  bool
}

var (
	maskedCredential = credential{token: bootstrap.Mask, certificate: bootstrap.Mask, key: bootstrap.Mask, masked: true}
	// sampleCredential is at least as long as a real one.
	sampleCredential = credential{token: strings.Repeat("x", 23), certificate: strings.Repeat("x", 2048), key: strings.Repeat("x", 256)}
)

func credentialKindOf(spec *v1alpha1.Bootstrap) credentialKind {
	switch mode := spec.Mode(); {
	case mode == v1alpha1.ModeUKS:
		return clientCertificate
	case mode == v1alpha1.ModeKubeadm, isAgent(mode) && cmp.Or(spec.K3s, spec.RKE2).TokenSecretRef == nil:
		return bootstrapToken
	default:
		return noCredential
	}
}

type mintRequest struct {
	claimName string
	claimUID  types.UID
	mode      v1alpha1.Mode
	hostname  string
}

// objectMeta makes the NodeClaim the owner, so that Kubernetes deletes a credential that the controller fails to
// revoke.
func (r *mintRequest) objectMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{"app.kubernetes.io/managed-by": "karpenter"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: r.claimName, UID: r.claimUID}},
	}
}

// minted is a NodeClaim's credential. It is held only in memory, since reading it back would take the right to read
// every Secret in kube-system. After a restart the NodeClaim's next launch replaces it.
type minted struct {
	mu sync.Mutex
	// request is what value was minted for. It is empty if there is no usable value.
	request mintRequest
	value   credential
	at      time.Time
}

func (p *Provider) credentialFor(ctx context.Context, request mintRequest) (credential, error) {
	p.mu.Lock()
	entry := p.minted[request.claimName]
	if entry == nil {
		entry = &minted{}
		p.minted[request.claimName] = entry
	}
	p.mu.Unlock()

	entry.mu.Lock()
	defer entry.mu.Unlock()
	if entry.request == request && p.config.Clock.Since(entry.at) < CredentialLifetime/2 {
		return entry.value, nil
	}
	if err := p.minting.Acquire(ctx, 1); err != nil {
		return credential{}, fmt.Errorf("waiting to mint a join credential: %w", err)
	}
	defer p.minting.Release(1)
	mint := p.mintToken
	if request.mode == v1alpha1.ModeUKS {
		mint = p.mintCertificate
	}
	entry.request = mintRequest{}
	entry.at = p.config.Clock.Now()
	value, err := mint(ctx, &request)
	if err != nil {
		return credential{}, fmt.Errorf("minting a join credential: %w", err)
	}
	entry.request = request
	entry.value = value
	return value, nil
}

// Revoke deletes a claim's bootstrap token and signing request, if it has them. Their names follow from the claim's, so
// it needs no memory of having minted them. A certificate that was issued lasts until it expires.
func (p *Provider) Revoke(ctx context.Context, claimName string) error {
	p.mu.Lock()
	delete(p.minted, claimName)
	p.mu.Unlock()
	remove := func(needed permission, name string, del func(context.Context, string, metav1.DeleteOptions) error) error {
		if allowed, err := p.allowed(ctx, needed); err != nil || !allowed {
			return err
		}
		return client.IgnoreNotFound(del(ctx, name, metav1.DeleteOptions{}))
	}
	return errors.Join(
		remove(deleteTokens, tokenSecretName(claimName), p.config.Kube.CoreV1().Secrets(metav1.NamespaceSystem).Delete),
		remove(deleteRequests, requestName(claimName), p.requests().Delete),
	)
}

// store is the part of a typed client that replace needs.
type store[T client.Object] interface {
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// replace creates an object in place of one that an earlier attempt left.
func replace[T client.Object](ctx context.Context, objects store[T], object T) (T, error) {
	created, err := objects.Create(ctx, object, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		return created, err
	}
	if err := objects.Delete(ctx, object.GetName(), metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
		return created, err
	}
	return objects.Create(ctx, object, metav1.CreateOptions{})
}
