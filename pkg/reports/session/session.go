// Package session holds what a report works from: the settings, the cluster and the account, any of which may be missing.
package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/quota"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/published"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/dryrun"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// Unknown takes the place of a required setting that a report can do without.
	Unknown = "unknown"
	// zonesMaxAge lets one run reuse the list of zones.
	zonesMaxAge = 30 * time.Second
)

// Session is one run's view of the settings, the cluster and the account.
type Session struct {
	// Providers is nil until Start has succeeded.
	*providers.Providers
	// ListPrices is true if the providers answer from the built-in list, and know nothing of any account.
	ListPrices bool

	Kube        providers.Kubernetes
	KubeVersion string
	// Offline says why there is no cluster, or is nil. Every request through Kube then fails.
	Offline error
	// InControllerPod is true if the run has the controller's own settings and permissions.
	InControllerPod bool

	Options *options.Options
	// Problems holds all that is wrong with the settings for the controller. Blocking holds what would still be wrong
	// if the cluster's name and zone were set, since most reports can do without those.
	Problems, Blocking []error
	// Deployment names the controller's Deployment, whose settings fill in those that were not given. DeploymentErr says
	// why they could not be read.
	Deployment    string
	DeploymentErr error

	// Note receives each remark that is no part of the report.
	Note func(format string, args ...any)
}

// Load starts the providers, and has them load what the controller's would.
func (s *Session) Load(ctx context.Context) error {
	problems := s.Blocking
	if s.ListPrices {
		problems = s.BlockingWithoutAccount()
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	if err := s.LoadCatalogue(ctx); err != nil {
		return s.Advised(err)
	}
	// As in the controller, a failure to load learned memory, stock or quota is not fatal.
	if s.Offline == nil {
		err := s.InstanceTypes.LoadLearned(ctx, s.Kube.Clientset.CoreV1().ConfigMaps(s.Options.Namespace), s.Kube.Clock.Now())
		if client.IgnoreNotFound(err) != nil {
			s.Note("Memory is estimated, as what the controller has learned cannot be read: %v.", err)
		}
	}
	if s.ListPrices {
		// Without this, the planner would assume a small account's quotas.
		s.InstanceTypes.Quota.Set(quota.Account{})
		return nil
	}
	if err := s.InstanceTypes.RefreshStock(ctx); err != nil {
		s.Note("Availability ignores the GPU stock: %v.", err)
	}
	if err := s.InstanceTypes.Quota.Refresh(ctx); err != nil {
		s.Note("Availability ignores the account's quota: %v.", err)
	}
	return nil
}

// BlockingWithoutAccount returns the problems in Blocking, apart from missing credentials.
func (s *Session) BlockingWithoutAccount() []error {
	return lo.Reject(s.Blocking, func(err error, _ int) bool { return errors.Is(err, upcloud.ErrNoCredentials) })
}

// HasCredentials reports whether any credentials are set, valid or not.
func (s *Session) HasCredentials() bool { return s.Options.Credentials != upcloud.Credentials{} }

// UseListPrices switches the session to the built-in price list, and must be called before Start. The session then
// makes no call to UpCloud.
func (s *Session) UseListPrices() {
	s.ListPrices = true
	s.Options.Catalogue = published.Catalogue{}
}

// Start builds the providers. It makes no call to UpCloud.
func (s *Session) Start(ctx context.Context) error {
	opts := *s.Options
	opts.ClusterName = cmp.Or(opts.ClusterName, Unknown)
	var err error
	s.Providers, err = providers.New(ctx, &opts, s.Kube)
	if err != nil && opts.ClusterIdentity == "" {
		// Retry with a placeholder identity. Only the check for other clusters of the same name needs the real one.
		opts.ClusterIdentity = Unknown
		s.Providers, err = providers.New(ctx, &opts, s.Kube)
	}
	return err
}

// LoadCatalogue loads the plans and prices.
func (s *Session) LoadCatalogue(ctx context.Context) error {
	if err := s.InstanceTypes.RefreshPlans(ctx, nil); err != nil {
		return err
	}
	return s.Pricing.Refresh(ctx)
}

// DryRun returns the configuration with which to run the controller's scheduler and planner.
func (s *Session) DryRun() dryrun.Config {
	return dryrun.Config{Options: s.Options, Providers: s.Providers, Clock: s.Kube.Clock}
}

// ZoneIDs returns UpCloud's zones, sorted.
func (s *Session) ZoneIDs(ctx context.Context) ([]string, error) {
	zones, err := s.Networks.Zones(ctx, zonesMaxAge)
	return upcloud.ZoneIDs(zones), err
}

// Advised adds the fix to a failed call to UpCloud, and returns any other error as it is.
func (s *Session) Advised(err error) error {
	if upcloud.KindOf(err) == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, s.AdviceFor(err))
}

// AdviceFor says what to do about a failed call to UpCloud.
func (s *Session) AdviceFor(err error) string {
	switch kind := upcloud.KindOf(err); {
	case kind == upcloud.KindUnauthorized && !s.InControllerPod:
		return "set UPCLOUD_TOKEN to a valid token, and check the token's expiry and allowed addresses"
	case kind.Temporary() || kind == "":
		return "check that api.upcloud.com can be reached from here, see status.upcloud.com, and try again"
	default:
		return kind.Advice()
	}
}

func (s *Session) get(ctx context.Context, kind, name string, object client.Object) error {
	if s.Offline != nil {
		return fmt.Errorf("reading %s %q needs the cluster, but %w", kind, name, s.Offline)
	}
	err := s.Kube.Client.Get(ctx, client.ObjectKey{Name: name}, object)
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the cluster has no %s %q", kind, name)
	}
	return err
}

// NodeClass reads a NodeClass from the cluster.
func (s *Session) NodeClass(ctx context.Context, name string) (*v1alpha1.UpCloudNodeClass, error) {
	class := &v1alpha1.UpCloudNodeClass{}
	return class, s.get(ctx, v1alpha1.Kind, name, class)
}

// NodePool reads a NodePool from the cluster. It fails for another provider's.
func (s *Session) NodePool(ctx context.Context, name string) (*karpv1.NodePool, error) {
	pool := &karpv1.NodePool{}
	if err := s.get(ctx, "NodePool", name, pool); err != nil {
		return nil, err
	}
	if !v1alpha1.UsesNodeClass(pool) {
		return nil, fmt.Errorf("NodePool %q does not use an %s", name, v1alpha1.Kind)
	}
	return pool, nil
}

// ZoneUnknown reports whether a class defaults to the cluster's zone, and that zone is not set.
func (s *Session) ZoneUnknown(class *v1alpha1.UpCloudNodeClass) bool {
	return len(class.Spec.Zones) == 0 && class.Spec.UKS() == nil && s.Options.ClusterZone == ""
}

// Resolve returns a copy of the class with the status that the controller would give it now.
func (s *Session) Resolve(ctx context.Context, class *v1alpha1.UpCloudNodeClass) (*v1alpha1.UpCloudNodeClass, error) {
	if s.ZoneUnknown(class) {
		return nil, fmt.Errorf("%s %q names no zone and CLUSTER_ZONE is not set: give --cluster-zone", v1alpha1.Kind, class.Name)
	}
	// Clear the resource version, so that the copy does not share cached instance types with the stored class.
	class = class.DeepCopy()
	class.ResourceVersion = ""
	class.Status.Conditions = nil
	if err := s.NodeClasses.Resolve(ctx, class); err != nil {
		return nil, fmt.Errorf("resolving %s %q: %w", v1alpha1.Kind, class.Name, err)
	}
	return class, nil
}
