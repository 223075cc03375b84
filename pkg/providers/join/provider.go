// Package join finds what a node needs to join the cluster, mints its credential and returns its user data. It is the
// only reader of Secrets.
package join

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/bootstrap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/lookup"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// How old a cached lookup may be. Resolve keeps the caches current, so a launch accepts any age.
const (
	resolveMaxAge time.Duration = 10 * time.Second
	launchMaxAge  time.Duration = math.MaxInt64
)

type Config struct {
	Kube       kubernetes.Interface
	RESTConfig *rest.Config
	UpCloud    *upcloud.Client
	// Namespace is the only one that Secrets are read from.
	Namespace string
	// CloudControllerManager says that UpCloud's cloud controller manager initialises the nodes.
	CloudControllerManager bool
	Clock                  clock.Clock
}

// Resolved holds the values that were looked up for a NodeClass's bootstrap settings.
type Resolved struct {
	// KubernetesVersion is empty when the image decides it.
	KubernetesVersion string
	// UserDataHash digests the content behind spec.userDataSecretRef.
	UserDataHash string
	// KubeSpan is true if a Talos config turns it on.
	KubeSpan bool
}

// UserData is one server's user data, and what it was made with.
type UserData struct {
	Text string
	Resolved
}

// Provider makes user data. It is safe for concurrent use.
type Provider struct {
	config Config
	// assumed is nil unless Assume was called.
	assumed func(name string) (*corev1.Secret, error)

	secrets                                  *lookup.Cache[*corev1.Secret]
	uksEndpoints, kubeadmEndpoint, clusterCA *lookup.Cache[string]
	kubeProxyEndpoint, rootCA                *lookup.Cache[string]
	comparisons                              *lookup.Cache[Comparison]
	clusterDNS                               *lookup.Cache[[]string]
	versions                                 *lookup.Cache[*version.Version]
	access, builtInCloudController           *lookup.Cache[bool]

	mu sync.Mutex
	// minted is keyed by claim name.
	minted map[string]*minted
	// minting bounds the calls that a burst of launches has open.
	minting *semaphore.Weighted
}

func NewProvider(config Config) *Provider {
	p := &Provider{config: config, minted: map[string]*minted{}, minting: semaphore.NewWeighted(32)}
	p.secrets = newCache(p, p.readSecret)
	p.access = newCache(p, p.reviewAccess)
	p.uksEndpoints = newCache(p, p.findUKSEndpoint)
	p.kubeadmEndpoint = newCache(p, p.findKubeadmEndpoint)
	p.kubeProxyEndpoint = newCache(p, p.findKubeProxyEndpoint)
	p.clusterCA = newCache(p, p.findClusterCA)
	p.rootCA = newCache(p, p.findRootCA)
	p.comparisons = newCache(p, p.compare)
	p.clusterDNS = newCache(p, p.findClusterDNS)
	p.versions = newCache(p, p.oldestServer)
	p.builtInCloudController = newCache(p, p.findBuiltInCloudController)
	return p
}

// Assume is for a command that foretells what the controller will resolve. It takes the right to make join credentials as given,
// and uses each Secret that the function returns in place of the cluster's. It must be called before any other method.
func (p *Provider) Assume(secret func(name string) (*corev1.Secret, error)) { p.assumed = secret }

// newCache keeps the first caller's cancellation from ending a lookup that others wait for.
func newCache[K ~string, T any](p *Provider, fetch func(context.Context, K) (T, error)) *lookup.Cache[T] {
	return lookup.New(p.config.Clock, func(ctx context.Context, key string) (T, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
		defer cancel()
		return fetch(ctx, K(key))
	})
}

// Resolve checks everything that can fail before a launch. What the user must fix is an *InvalidError.
func (p *Provider) Resolve(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (Resolved, error) {
	if p.assumed == nil {
		if err := p.checkAccess(ctx, class.Spec.Bootstrap); err != nil {
			return Resolved{}, err
		}
	}
	in, err := p.inputsFor(ctx, class, resolveMaxAge)
	if err != nil {
		return Resolved{}, err
	}
	if _, err := in.render(sampleNode(class, in.sources), sampleCredential); err != nil {
		return Resolved{}, err
	}
	if err := p.checkPublicTemplate(ctx, class); err != nil {
		return Resolved{}, err
	}
	return in.Resolved, nil
}

// UserData returns the user data for a claim's server. Calls for the same claim share one credential.
func (p *Provider) UserData(
	ctx context.Context, class *v1alpha1.UpCloudNodeClass, claim *karpv1.NodeClaim, node bootstrap.Node,
) (UserData, error) {
	in, err := p.inputsFor(ctx, class, launchMaxAge)
	if err != nil {
		return UserData{}, err
	}
	var secret credential
	if credentialKindOf(class.Spec.Bootstrap) != noCredential {
		// Nothing is minted for user data that cannot be rendered.
		if _, err := in.render(&node, maskedCredential); err != nil {
			return UserData{}, err
		}
		secret, err = p.credentialFor(ctx, mintRequest{
			claimName: claim.Name, claimUID: claim.UID, mode: class.Spec.Bootstrap.Mode(), hostname: node.Hostname,
		})
		if err != nil {
			return UserData{}, err
		}
	}
	text, err := in.render(&node, secret)
	return UserData{Text: text, Resolved: in.Resolved}, err
}

// Preview returns what UserData would, with nothing minted and every secret masked.
func (p *Provider) Preview(ctx context.Context, class *v1alpha1.UpCloudNodeClass, node bootstrap.Node) (string, error) {
	in, err := p.inputsFor(ctx, class, resolveMaxAge)
	if err != nil {
		return "", err
	}
	for i := range in.sources {
		in.sources[i].Masked = in.sources[i].Secret
	}
	return in.render(&node, maskedCredential)
}

// inputs are what a class's user data is rendered from, apart from the node and its credential.
type inputs struct {
	Resolved
	sources []bootstrap.Source
	// join is nil when user data passes through.
	join joinFunc
}

func (p *Provider) inputsFor(ctx context.Context, class *v1alpha1.UpCloudNodeClass, maxAge time.Duration) (*inputs, error) {
	in := &inputs{}
	if ref := class.Spec.UserDataSecretRef; ref != nil {
		const field = "spec.userDataSecretRef"
		text, err := p.secretValue(ctx, *ref, ReasonUserData, field)
		if err != nil {
			return nil, err
		}
		in.UserDataHash = v1alpha1.Digest([]byte(text))
		in.sources = append(in.sources, bootstrap.Source{Field: field, Text: text, Secret: true})
	}
	if class.Spec.UserData != "" {
		in.sources = append(in.sources, bootstrap.Source{Field: "spec.userData", Text: class.Spec.UserData})
	}
	return in, p.addJoin(ctx, in, class, maxAge)
}

func (in *inputs) render(node *bootstrap.Node, secret credential) (string, error) {
	var join bootstrap.Join
	if in.join != nil {
		join = in.join(secret)
	}
	text, err := bootstrap.Render(node, in.sources, join)
	if _, usersOwn := errors.AsType[*bootstrap.UserDataError](err); usersOwn {
		return "", invalidf(ReasonUserData, "%v", err)
	}
	if err != nil {
		return "", invalidf(ReasonBootstrap, "%v", err)
	}
	return text, nil
}

const (
	ReasonBootstrap = "BootstrapValidationFailed"
	ReasonUserData  = "UserDataValidationFailed"
)

// InvalidError is a problem that lasts until the user fixes it. Its message holds no secret.
type InvalidError struct {
	Reason  string
	Message string
}

func (e *InvalidError) Error() string { return e.Message }

func invalidf(reason, format string, args ...any) error {
	return &InvalidError{Reason: reason, Message: sizelimit.Message(fmt.Sprintf(format, args...))}
}

// Known is what the Provider has in memory about the values that a class leaves to the cluster.
type Known struct {
	// SecretUserData is the text behind spec.userDataSecretRef. It is empty unless the class's status describes that text.
	SecretUserData string
	// ClusterDNS is what a UKS node gets by default, or nil.
	ClusterDNS []string
}

// Known reads only the caches, which Resolve keeps current.
func (p *Provider) Known(class *v1alpha1.UpCloudNodeClass) Known {
	var known Known
	known.ClusterDNS, _ = p.clusterDNS.Peek("", launchMaxAge)
	ref := class.Spec.UserDataSecretRef
	if ref == nil {
		return known
	}
	if secret, read := p.secrets.Peek(ref.Name, launchMaxAge); read {
		for key, value := range secret.Data {
			if (ref.Key == "" || ref.Key == key) && v1alpha1.Digest(value) == class.Status.UserDataHash {
				known.SecretUserData = string(value)
			}
		}
	}
	return known
}
