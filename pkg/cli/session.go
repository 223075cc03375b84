package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
)

const (
	flagNoCluster  = "no-cluster"
	flagListPrices = "list-prices"

	planningGCPercent = 400
)

var errNoCluster = errors.New("--no-cluster was given")

// priceSource says where a command takes the plans and prices from, unless it is given --list-prices.
type priceSource int

const (
	needsAccount priceSource = iota
	// accountIfAny takes the built-in list if there are no credentials.
	accountIfAny
)

// open reads the settings and, if asked to, connects to the cluster, unless --no-cluster forbids that. A cluster that
// cannot be reached is no error.
func (in *invocation) open(ctx context.Context, useCluster bool) (*session.Session, error) {
	s := &session.Session{Offline: errNoCluster, InControllerPod: os.Getenv(serviceVariable) != "", Note: in.note}
	if useCluster && !in.isSet(flagNoCluster) {
		s.Kube, s.KubeVersion, s.Offline = in.connect(ctx)
	}
	// Core's scheduler makes much garbage and keeps little, so collecting less often saves up to a third of the time. The chart
	// sets GOGC, since the controller's pod has little memory to spare.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(planningGCPercent)
	}
	var installed settings
	if s.Offline != nil {
		var err error
		if s.Kube, err = disconnected(s.Offline); err != nil {
			return nil, err
		}
	} else if !s.InControllerPod {
		installed, s.Deployment, s.DeploymentErr = installedSettings(ctx, s.Kube.Client)
	}
	s.Options, s.Problems = loadOptions(in.flags, installed)
	placeholders := settings{flagClusterName: session.Unknown, flagClusterZone: session.Unknown}
	_, s.Blocking = loadOptions(in.flags, lo.Assign(placeholders, installed))
	return s, nil
}

// load has a session's providers load what the controller's would. The cluster is optional unless the user named one.
func (in *invocation) load(ctx context.Context, s *session.Session, source priceSource) error {
	switch {
	case s.DeploymentErr != nil:
		in.note("The controller's settings are unknown, so defaults apply: %v.", s.DeploymentErr)
	case s.Offline == nil || errors.Is(s.Offline, errNoCluster) || errors.Is(s.Offline, errNoKubeconfig):
	case in.namesCluster():
		return fmt.Errorf("reaching the cluster: %w", s.Offline)
	default:
		in.note("Carrying on without the cluster: %v.", s.Offline)
	}
	if in.isSet(flagListPrices) || (source == accountIfAny && !s.HasCredentials()) {
		s.UseListPrices()
	}
	return s.Load(ctx)
}

// openLoaded is open followed by load.
func (in *invocation) openLoaded(ctx context.Context, useCluster bool, source priceSource) (*session.Session, error) {
	s, err := in.open(ctx, useCluster)
	if err != nil {
		return nil, err
	}
	return s, in.load(ctx, s, source)
}

func (in *invocation) namesCluster() bool {
	return in.flags.Changed("kubeconfig") || in.flags.Changed("context")
}

const (
	connectTimeout = 10 * time.Second
	requestTimeout = 30 * time.Second
)

var errNoKubeconfig = errors.New("no kubeconfig was found")

func kubeconfigRules(path string) *clientcmd.ClientConfigLoadingRules {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	// A migration would write to the home folder.
	rules.MigrationRules = nil
	rules.WarnIfAllMissing = false
	return rules
}

// kubeconfig applies --kubeconfig and --context. A namespace that is not empty overrides the context's.
func (in *invocation) kubeconfig(namespace string) clientcmd.ClientConfig {
	overrides := &clientcmd.ConfigOverrides{CurrentContext: in.flagValue("context")}
	overrides.Context.Namespace = namespace
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfigRules(in.flagValue("kubeconfig")), overrides)
}

// connect finds the cluster as kubectl does, and returns its version.
func (in *invocation) connect(ctx context.Context) (providers.Kubernetes, string, error) {
	config, err := in.kubeconfig("").ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errNoKubeconfig
	}
	if err != nil {
		return providers.Kubernetes{}, "", err
	}
	config.Timeout = requestTimeout
	config.QPS = -1 // no limit
	config.WarningHandler = rest.NoWarnings{}
	config.Wrap(readOnly)
	kube, err := newKubernetes(config)
	if err != nil {
		return kube, "", err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := kube.Clientset.Discovery().RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		return kube, "", err
	}
	version, err := kube.Clientset.Discovery().ServerVersion()
	if err != nil {
		return kube, "", err
	}
	return kube, version.GitVersion, nil
}

// namespace is that of --namespace, or else of the kubeconfig's context.
func (in *invocation) namespace() (string, error) {
	namespace, _, err := in.kubeconfig(in.flagValue("namespace")).Namespace()
	return namespace, err
}

// disconnected stands in for a cluster that is not there. It sends nothing, and each request fails with the cause.
func disconnected(cause error) (providers.Kubernetes, error) {
	refuse := func(*http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("this needs the cluster, but %w", cause)
	}
	return newKubernetes(&rest.Config{Host: "https://cluster.invalid", Transport: roundTripper(refuse)})
}

func newKubernetes(config *rest.Config) (providers.Kubernetes, error) {
	kube := providers.Kubernetes{Config: config, Recorder: dryrun.NoEvents{}, Clock: clock.RealClock{}}
	var err error
	if kube.Clientset, err = kubernetes.NewForConfig(config); err != nil {
		return kube, err
	}
	kube.Client, err = client.New(config, client.Options{})
	return kube, err
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// readOnly refuses requests that could change the cluster, in case code shared with the controller makes one. It allows
// a SelfSubjectAccessReview, which is a POST but changes nothing.
func readOnly(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		isAccessReview := strings.HasSuffix(request.URL.Path, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews")
		if request.Method != http.MethodGet && !isAccessReview {
			return nil, errors.New("a subcommand does not change the cluster")
		}
		return next.RoundTrip(request)
	})
}
