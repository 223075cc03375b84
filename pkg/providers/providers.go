// Package providers builds the providers, for the controller and the subcommands alike.
package providers

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/nodeclass"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Kubernetes holds the clients for the cluster, with the event recorder and the clock.
type Kubernetes struct {
	Config    *rest.Config
	Clientset kubernetes.Interface
	Client    client.Client
	Recorder  events.Recorder
	Clock     clock.Clock
	// Lease is nil without leader election.
	Lease upcloud.Lease
}

// Providers are the parts that the controllers and the cloud provider are made of.
type Providers struct {
	Client        *upcloud.Client
	Pricing       *pricing.Provider
	InstanceTypes *instancetype.Provider
	Networks      *network.Provider
	Joins         *join.Provider
	Cluster       instance.Cluster
	Servers       *instance.Servers
	Labeler       *instance.Labeler
	Deleter       *instance.Deleter
	Adopter       *instance.Adopter
	Attempts      *instance.Attempts
	Ledger        *spend.Ledger
	Launcher      *instance.Launcher
	NodeClasses   *nodeclass.Resolver
}

// New makes no call to UpCloud.
func New(ctx context.Context, opts *options.Options, kube Kubernetes) (*Providers, error) {
	cluster := instance.Cluster{Name: opts.ClusterName, ID: opts.ClusterIdentity}
	if cluster.ID == "" {
		namespace, err := kube.Clientset.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("reading the cluster's identity from the kube-system namespace: %w", err)
		}
		cluster.ID = string(namespace.UID)
	}
	upcloudClient, err := newClient(opts, kube.Lease)
	if err != nil {
		return nil, err
	}
	catalogue := cmp.Or[upcloud.Catalogue](opts.Catalogue, upcloudClient)
	p := &Providers{Client: upcloudClient, Pricing: pricing.NewProvider(catalogue)}
	p.Networks = network.NewProvider(p.Client, catalogue, kube.Clock)
	p.InstanceTypes = instancetype.NewProvider(instancetype.Config{
		Client: p.Client, Catalogue: catalogue, Pricing: p.Pricing, Kube: kube.Client, Clock: kube.Clock,
		ClusterZone: opts.ClusterZone, MemoryOverhead: opts.VMMemoryOverheadPercent,
	})
	p.Joins = join.NewProvider(join.Config{
		Kube: kube.Clientset, RESTConfig: kube.Config, UpCloud: p.Client, Namespace: opts.Namespace,
		CloudControllerManager: opts.CloudControllerManager, Clock: kube.Clock,
	})
	p.Cluster = cluster
	p.Servers = instance.NewServers(cluster, p.Client, kube.Client, kube.Recorder, kube.Clock)
	p.Labeler = instance.NewLabeler(p.Servers)
	p.Deleter = instance.NewDeleter(p.Servers, p.InstanceTypes.Availability.Freed)
	p.Adopter = instance.NewAdopter(p.Servers)
	p.Attempts = instance.NewAttempts(p.InstanceTypes.Availability)
	p.Ledger = spend.NewLedger(spend.Config{
		Kube: kube.Client, InstanceTypes: p.InstanceTypes, Clock: kube.Clock, ClusterCap: spend.ClusterCap(opts.MaxHourlyCost),
		Servers: p.Deleter.Remaining, Unsettled: p.Attempts.Unsettled,
	})
	p.Launcher = instance.NewLauncher(p.Servers, p.Attempts, p.InstanceTypes, p.Joins, p.Ledger)
	p.NodeClasses = nodeclass.NewResolver(nodeclass.Config{
		Kube: kube.Client, Clock: kube.Clock, Client: p.Client,
		Templates: template.NewProvider(p.Client, kube.Clock), Networks: p.Networks, Joins: p.Joins, InstanceTypes: p.InstanceTypes,
		ClusterZone: opts.ClusterZone, SkipServerGroupCheck: opts.DisableDryRun, CloudControllerManager: opts.CloudControllerManager,
	})
	return p, nil
}

// newClient returns an UpCloud client whose calls show in the metrics.
func newClient(opts *options.Options, lease upcloud.Lease) (*upcloud.Client, error) {
	if opts.Catalogue != nil {
		return upcloud.NoAccount(), nil
	}
	return upcloud.NewClient(upcloud.Config{
		Credentials: opts.Credentials, BaseURL: opts.BaseURL, Timeout: opts.ClientTimeout,
		UserAgent: "karpenter-provider-upcloud/" + coreoperator.Version,
		Transport: opts.Transport, Lease: lease, Observe: newCalls().observe,
	})
}
