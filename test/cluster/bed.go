package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

const (
	// Release is the name of the controller chart's release, its Deployment and its ServiceAccount.
	Release = "karpenter"
	// CredentialsSecret is the Secret that the release is given as credentials.existingSecret. It has the README's name.
	CredentialsSecret = "upcloud"
)

// BedOptions adjusts a Bed. The zero value works.
type BedOptions struct {
	// Account configures the bed's own simulator.
	Account simulator.Config
	// Simulator is a started one to use instead, which the caller closes. Two beds can share it.
	Simulator *simulator.Simulator
	// ClusterName defaults to DefaultName, Zone to fi-hel1 and Namespace to kube-system.
	ClusterName, Zone, Namespace string
	// Set holds arguments for helm's --set, such as settings.featureGates.nodeRepair=true.
	Set []string
	// Env overrides variables of every controller.
	Env map[string]string
	// NodeGracePeriod replaces the constant of that name. A longer one spares a large cluster most of its heartbeats.
	NodeGracePeriod time.Duration
	// SyncInterval is how often the simulated kubelets and CSI driver look at every server and pod. The default is 200 ms.
	SyncInterval time.Duration
	// SchedulerProfiles is the list of that name in a KubeSchedulerConfiguration.
	SchedulerProfiles json.RawMessage
	// APIServerFlags are added to the API server's own.
	APIServerFlags []string
	// NoController leaves the first StartController to the caller.
	NoController bool
	// Chart, CRDChart and Binary replace those of the checkout.
	Chart, CRDChart, Binary string
}

// Bed is the product as a user installs it, on a simulated account. The release has no replicas, since no node could
// run them: each Controller is a local process that stands for one of its pods.
type Bed struct {
	*Cluster
	Simulator *simulator.Simulator
	Namespace string
	// Controller is the one that StartBed started.
	Controller *Controller

	options BedOptions

	controllersMu sync.Mutex
	controllers   []*Controller
}

// StartBed returns once the controller is ready.
func StartBed(ctx context.Context, options BedOptions) (*Bed, error) {
	options.Zone = cmp.Or(options.Zone, "fi-hel1")
	options.Chart = cmp.Or(options.Chart, "charts/karpenter")
	var err error
	if options.Binary == "" {
		if options.Binary, err = programs.Controller(ctx); err != nil {
			return nil, err
		}
	}
	b := &Bed{Simulator: options.Simulator, Namespace: cmp.Or(options.Namespace, metav1.NamespaceSystem), options: options}
	closeSimulator := func() {}
	if b.Simulator == nil {
		b.Simulator = simulator.New(options.Account)
		if err := b.Simulator.Start(); err != nil {
			return nil, err
		}
		closeSimulator = b.Simulator.Close
	}
	installCRDs := func(api *APIServer, ctx context.Context) error {
		if _, err := api.Helm(ctx, "install", "karpenter-crd", cmp.Or(options.CRDChart, "charts/karpenter-crd"),
			"--namespace", b.Namespace, "--create-namespace"); err != nil {
			return err
		}
		return api.AwaitCRDs(ctx)
	}
	b.Cluster, err = start(ctx, b.Simulator, setup{
		name: cmp.Or(options.ClusterName, DefaultName), grace: cmp.Or(options.NodeGracePeriod, NodeGracePeriod),
		syncInterval:      options.SyncInterval,
		schedulerProfiles: options.SchedulerProfiles, apiServerFlags: options.APIServerFlags, installCRDs: installCRDs,
	})
	if err != nil {
		closeSimulator()
		return nil, err
	}
	b.onStop(closeSimulator)
	if err = b.install(ctx); err == nil && !options.NoController {
		b.Controller, err = b.StartController(ctx, nil)
	}
	if err != nil {
		return nil, errors.Join(err, b.Stop())
	}
	return b, nil
}

func (b *Bed) install(ctx context.Context) error {
	if err := b.Client.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: CredentialsSecret},
		StringData: map[string]string{"UPCLOUD_TOKEN": b.Simulator.Token()},
	}); err != nil {
		return fmt.Errorf("creating the credentials, %w", err)
	}
	return b.Upgrade(ctx, append([]string{
		"replicas=0",
		"image.repository=registry.invalid/controller",
		"settings.clusterName=" + b.Name,
		"settings.clusterZone=" + b.options.Zone,
		"credentials.existingSecret=" + CredentialsSecret,
	}, b.options.Set...)...)
}

// Upgrade changes values of the release, given as for --set. Controllers see them when they next start.
func (b *Bed) Upgrade(ctx context.Context, set ...string) error {
	args := []string{"upgrade", "--install", "--reuse-values", Release, b.options.Chart, "--namespace", b.Namespace}
	for _, value := range set {
		args = append(args, "--set", value)
	}
	_, err := b.Helm(ctx, args...)
	return err
}

// Controllers returns every controller made so far, running or not.
func (b *Bed) Controllers() []*Controller {
	b.controllersMu.Lock()
	defer b.controllersMu.Unlock()
	return slices.Clone(b.controllers)
}

// Leader returns the running controller that leads. It is an error if none does yet.
func (b *Bed) Leader(ctx context.Context) (*Controller, error) {
	for _, controller := range b.Controllers() {
		// The lease names its holder by hostname, which they all share.
		if metrics, err := controller.Metrics(ctx); err == nil && metrics.Sum("leader_election_master_status", nil) == 1 {
			return controller, nil
		}
	}
	return nil, errors.New("no controller leads")
}
