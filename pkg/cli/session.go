package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/capacity"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// unknown takes the place of a required setting that a command can do without.
const unknown = "unknown"

// session is a command's view of the settings, the cluster and the account, any of which may be missing.
type session struct {
	*invocation
	kube        providers.Kubernetes
	kubeVersion string
	// offline says why there is no cluster, or is nil.
	offline error

	opts *options.Options
	// deployment names the controller's Deployment, and installed has its settings, which fill in those that were not
	// given. deploymentErr says why they could not be read.
	deployment    string
	deploymentErr error
	installed     settings
	// problems holds all that is wrong with the settings.
	problems []error

	*providers.Providers
	// listPrices is true if the providers answer from the built-in list, and know nothing of any account.
	listPrices bool
}

// priceSource says where a command takes the plans and prices from.
type priceSource int

const (
	fromAccount priceSource = iota
	// fromAccountOrList takes the built-in list if there are no credentials.
	fromAccountOrList
	fromList
)

// open reads the settings and, if asked to, connects to the cluster.
func open(ctx context.Context, in *invocation, useCluster bool) (*session, error) {
	s := &session{invocation: in, offline: errors.New("--no-cluster was given")}
	if useCluster {
		s.kube, s.kubeVersion, s.offline = in.connect(ctx)
	}
	if s.offline != nil {
		var err error
		if s.kube, err = disconnected(s.offline); err != nil {
			return nil, err
		}
	} else if !inControllerPod() {
		s.installed, s.deployment, s.deploymentErr = installedSettings(ctx, s.kube.Client)
	}
	s.opts, s.problems = load(in.flags, s.installed)
	return s, nil
}

// openCatalogue returns a session whose providers have loaded what the controller's would. The cluster is optional
// unless the user named one, and so are its name and zone.
func openCatalogue(ctx context.Context, in *invocation, useCluster bool) (*session, error) {
	return openPriced(ctx, in, useCluster, fromAccount)
}

// openPriced is like openCatalogue, but can take plans and prices from the built-in list.
func openPriced(ctx context.Context, in *invocation, useCluster bool, source priceSource) (*session, error) {
	s, err := open(ctx, in, useCluster)
	if err != nil {
		return nil, err
	}
	switch {
	case s.deploymentErr != nil:
		in.note("The controller's settings are unknown, so defaults apply: %v.", s.deploymentErr)
	case s.offline == nil || !useCluster || errors.Is(s.offline, errNoKubeconfig):
	case in.flags.Changed("kubeconfig") || in.flags.Changed("context"):
		return nil, fmt.Errorf("reaching the cluster: %w", s.offline)
	default:
		in.note("Carrying on without the cluster: %v.", s.offline)
	}
	if source == fromList || (source == fromAccountOrList && s.opts.Credentials == upcloud.Credentials{}) {
		s.useListPrices()
	}
	if problems := s.blockingProblems(!s.listPrices); len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	if err := s.startProviders(ctx); err != nil {
		return nil, err
	}
	if err := s.loadCatalogue(ctx); err != nil {
		return nil, advised(err)
	}
	// As in the controller, a failure to load learned memory, stock or quota is not fatal.
	if s.offline == nil {
		s.loadLearnedMemory(ctx)
	}
	if !s.listPrices {
		s.loadAvailability(ctx)
	}
	return s, nil
}

// blockingProblems returns what is wrong with the settings, for a command that can do without the cluster's name and
// zone.
func (s *session) blockingProblems(needsCredentials bool) []error {
	_, problems := load(s.flags, lo.Assign(settings{flagClusterName: unknown, flagClusterZone: unknown}, s.installed))
	return lo.Filter(problems, func(err error, _ int) bool {
		return needsCredentials || !errors.Is(err, upcloud.ErrNoCredentials)
	})
}

// useListPrices switches the session to the built-in price list, and must be called before startProviders. It replaces
// the user's credentials, so they are never sent.
func (s *session) useListPrices() {
	s.listPrices, s.opts.Transport, s.opts.Credentials = true, published.Transport{}, upcloud.Credentials{Token: "built-in-list"}
}

func (s *session) loadAvailability(ctx context.Context) {
	if err := s.InstanceTypes.RefreshStock(ctx); err != nil {
		s.note("Availability ignores the GPU stock: %v.", err)
	}
	if err := s.InstanceTypes.Quota.Refresh(ctx); err != nil {
		s.note("Availability ignores the account's quota: %v.", err)
	}
}

// world returns what the controller would hold in memory for a snapshot, and the context to use it with.
func (s *session) world(ctx context.Context, snapshot *memclient.Client) (context.Context, *dryrun.World, error) {
	return dryrun.New(ctx, snapshot, s.dryRun())
}

func (s *session) dryRun() dryrun.Config {
	return dryrun.Config{Options: s.opts, Providers: s.Providers, Clock: s.kube.Clock}
}

func (s *session) startProviders(ctx context.Context) error {
	opts := *s.opts
	opts.ClusterName = lo.CoalesceOrEmpty(opts.ClusterName, unknown)
	var err error
	if s.Providers, err = providers.New(ctx, &opts, s.kube); err != nil && opts.ClusterIdentity == "" {
		// Retry with a placeholder identity, since only checkNamesakes needs the real one.
		opts.ClusterIdentity = unknown
		s.Providers, err = providers.New(ctx, &opts, s.kube)
	}
	return err
}

func (s *session) loadCatalogue(ctx context.Context) error {
	if err := s.InstanceTypes.RefreshPlans(ctx, nil); err != nil {
		return err
	}
	return s.Pricing.Refresh(ctx)
}

func (s *session) loadLearnedMemory(ctx context.Context) {
	err := capacity.Restore(ctx, s.kube.Clientset.CoreV1().ConfigMaps(s.opts.Namespace), s.InstanceTypes)
	if client.IgnoreNotFound(err) != nil {
		s.note("Memory is estimated, as what the controller has learned cannot be read: %v.", err)
	}
}

// advised adds the fix to a failed call to UpCloud.
func advised(err error) error {
	if upcloud.KindOf(err) == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, adviceFor(err))
}

func adviceFor(err error) string {
	switch kind := upcloud.KindOf(err); {
	case kind == upcloud.KindUnauthorized && !inControllerPod():
		return "set UPCLOUD_TOKEN to a valid token, and check the token's expiry and allowed addresses"
	case kind.Passing() || kind == "":
		return "check that api.upcloud.com can be reached from here, see status.upcloud.com, and try again"
	default:
		return kind.Advice()
	}
}

func (s *session) get(ctx context.Context, kind, name string, object client.Object) error {
	if s.offline != nil {
		return fmt.Errorf("reading %s %q needs the cluster, but %w", kind, name, s.offline)
	}
	err := s.kube.Client.Get(ctx, client.ObjectKey{Name: name}, object)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no %s %q", kind, name)
	}
	return err
}

func (s *session) nodeClass(ctx context.Context, name string) (*v1alpha1.UpCloudNodeClass, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	return class, s.get(ctx, v1alpha1.Kind, name, class)
}

func (s *session) nodePool(ctx context.Context, name string) (*karpv1.NodePool, error) {
	pool := &karpv1.NodePool{}
	if err := s.get(ctx, "NodePool", name, pool); err != nil {
		return nil, err
	}
	if !v1alpha1.IsNodeClassRef(pool.Spec.Template.Spec.NodeClassRef) {
		return nil, fmt.Errorf("NodePool %q does not use an %s", name, v1alpha1.Kind)
	}
	return pool, nil
}

// zoneUnknown reports whether a class defaults to the cluster's zone, and that zone is not set.
func (s *session) zoneUnknown(class *v1alpha1.UpCloudNodeClass) bool {
	return len(class.Spec.Zones) == 0 && class.Spec.UKS() == nil && s.opts.ClusterZone == ""
}

// resolve returns a copy of the class with the status that the controller would give it now.
func (s *session) resolve(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (*v1alpha1.UpCloudNodeClass, error) {
	if s.zoneUnknown(class) {
		return nil, fmt.Errorf("%s %q names no zone and CLUSTER_ZONE is not set: give --cluster-zone", v1alpha1.Kind, class.Name)
	}
	// Clear the resource version, so that the copy does not share cached instance types with the stored class.
	class = class.DeepCopy()
	class.ResourceVersion, class.Status.Conditions = "", nil
	if err := s.NodeClasses.Resolve(ctx, class); err != nil {
		return nil, fmt.Errorf("resolving %s %q: %w", v1alpha1.Kind, class.Name, err)
	}
	return class, nil
}

// judged reports whether the controller has set Ready to True or False for the class's current generation.
func judged(class *v1alpha1.UpCloudNodeClass) bool {
	ready := class.StatusConditions(status.WithObservedOnly()).Root()
	return ready != nil && ready.ObservedGeneration == class.Generation && !ready.IsUnknown()
}

// faults returns the conditions that make a class unready.
func faults(class *v1alpha1.UpCloudNodeClass) []status.Condition {
	return lo.Filter(class.Status.Conditions, func(c status.Condition, _ int) bool {
		return c.IsFalse() && lo.Contains(v1alpha1.ReadyConditions(), c.Type)
	})
}
