// Package operator puts Karpenter core, the UpCloud cloud provider and our controllers together, and runs them.
package operator

import (
	"context"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	cloudprovidermetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	corecontrollers "sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	coreoperator "sigs.k8s.io/karpenter/pkg/operator"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cloudprovider"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/metrics"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/metrics/savings"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/capacity"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/opening"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/paidhour"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/providerid"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/node/servingcert"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/billing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/credential"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/departure"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/firewall"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/labeling"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/record"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim/renewal"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/hash"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/status"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclass/termination"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/backoff"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/sleep"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodepool/warnings"
	podhandover "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/pod/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/refresh"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/lifecycle"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/spendcap"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/lease"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/slim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/handover"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/history"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/packing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Run runs the controller until ctx ends, and then releases the lease.
func Run(ctx context.Context, opts *options.Options) error {
	if err := checkCluster(ctx, opts); err != nil {
		return err
	}
	tenure := lease.NewTenure(clock.RealClock{})
	coreCtx, core, err := newCore(tenure)
	if err != nil {
		return err
	}
	if err := slim.Cache(ctx, core.GetCache(), opts.Core.FeatureGates.CapacityBuffer || opts.StartBeforeEvict); err != nil {
		return err
	}
	err = core.GetFieldIndexer().IndexField(ctx, &corev1.PersistentVolume{}, instance.VolumeHandleIndex, instance.VolumeHandle)
	if err != nil {
		return fmt.Errorf("indexing PersistentVolumes: %w", err)
	}
	var leadership upcloud.Lease
	if !opts.Core.DisableLeaderElection {
		leadership = tenure
		// Writes to Kubernetes need the lease too, or the new leader would buy and delete servers for the old one's
		// NodeClaims. Core builds its HTTP client with no option for a transport.
		core.GetHTTPClient().Transport = tenure.Guard(core.GetHTTPClient().Transport)
	}
	p, err := providers.New(ctx, opts, providers.Kubernetes{
		Config: core.GetConfig(), Clientset: core.KubernetesInterface, Client: core.GetClient(),
		Recorder: core.EventRecorder, Clock: core.Clock, Lease: leadership,
	})
	if err != nil {
		return err
	}
	if err := checkAccount(ctx, opts, p); err != nil {
		return err
	}
	all, err := controllers(coreCtx, opts, core, p)
	if err != nil {
		return err
	}
	for _, c := range all {
		if err := c.Register(coreCtx, plainQueues{core.Manager}); err != nil {
			return fmt.Errorf("registering a controller: %w", err)
		}
	}
	if err := core.Add(onElection(core, p)); err != nil {
		return err
	}
	log.FromContext(coreCtx).Info("starting",
		"cluster-name", opts.ClusterName, "cluster-identity", p.Cluster.ID, "version", coreoperator.Version)
	return core.Manager.Start(ctx)
}

// newCore returns core's operator, and lets tenure observe its leader election. Core reports a failure by a panic, which
// becomes an error here.
func newCore(tenure *lease.Tenure) (ctx context.Context, core *coreoperator.Operator, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	election, err := loadRESTConfig()
	if err != nil {
		return nil, nil, err
	}
	election.Wrap(tenure.Observe)
	ctx, core = coreoperator.NewOperator(coreoperator.WithLeaderElectionConfig(election))
	return ctx, core, nil
}

func controllers(
	ctx context.Context, opts *options.Options, core *coreoperator.Operator, p *providers.Providers,
) ([]controller.Controller, error) {
	kube, recorder := core.GetClient(), core.EventRecorder
	// The cloud provider's launches depend on the cluster state. That gets one that cannot launch, as it only asks which
	// classes and repair policies there are.
	describer := cloudprovider.New(cloudprovider.Config{RepairToleration: opts.RepairToleration})
	matcher, err := health.NewRepairPolicyMatcher(ctx, describer)
	if err != nil {
		return nil, fmt.Errorf("reading the repair policies: %w", err)
	}
	cluster := state.NewCluster(core.Clock, kube, describer, state.WithRepairPolicyMatcher(matcher))
	backoffs := backoff.NewController(backoff.Config{
		Kube: kube, Recorder: recorder, Clock: core.Clock, Availability: p.InstanceTypes.Availability, HasBufferPods: cluster.HasBufferPods,
	})
	var overlays *nodeoverlay.InstanceTypeStore
	if opts.Core.FeatureGates.NodeOverlay {
		overlays = core.InstanceTypeStore
	}
	cloud := cloudprovider.New(cloudprovider.Config{
		Servers: p.Servers, Launcher: p.Launcher, Adopter: p.Adopter, Deleter: p.Deleter, Ledger: p.Ledger, Joins: p.Joins,
		Kube: kube, Clock: core.Clock, InstanceTypes: p.InstanceTypes, Overlays: overlays, Guard: backoffs,
		ClusterZone: opts.ClusterZone, RepairToleration: opts.RepairToleration,
	})
	plain := cloudprovidermetrics.Decorate(cloud)
	overlaid := overlay.Decorate(plain, kube, core.InstanceTypeStore)
	var starter *handover.Starter
	if opts.StartBeforeEvict {
		starter = &handover.Starter{Kube: kube, Clock: core.Clock}
	}
	planner := packing.NewPlanner(packing.Config{
		Kube: starter.Planning(kube), Starter: starter, Namespace: opts.Namespace,
		Cloud: overlaid, Cluster: cluster, Clock: core.Clock, InstanceTypes: p.InstanceTypes, Ledger: p.Ledger,
		Predictions: core.PredictionStore, NodeLimit: opts.PackingNodeLimit, Timeout: opts.PackingTimeout,
		SpreadNodes: opts.SoftSpreadNodes, History: history.New(opts.BillingHour),
	})
	backoffs.Market = planner.Market
	firewalls := &firewall.Controller{
		Kube: kube, Recorder: recorder, Clock: core.Clock, Client: p.Client, Servers: p.Servers, Availability: p.InstanceTypes.Availability,
	}
	openings := &opening.Controller{Kube: kube, Clock: core.Clock}
	cores := corecontrollers.NewControllers(
		ctx, core.Manager, core.Clock, starter.Evicting(kube), recorder, overlaid, plain, cluster,
		core.InstanceTypeStore, core.PredictionStore,
		corecontrollers.WithVPAPrediction(),
		corecontrollers.WithRegistrationHook(firewalls),
		corecontrollers.WithRegistrationHook(openings),
	)
	all := substitutes{planner: planner, cloud: cloud, recorder: recorder}.substitute(ctx, cores)
	all = append(all,
		savings.NewController(planner),
		status.NewController(kube, recorder, p.NodeClasses),
		warnings.NewController(kube, recorder, p.InstanceTypes),
		backoffs,
		&sleep.Controller{Kube: kube, Planner: planner, Recorder: recorder},
		&podhandover.Controller{Kube: kube, Clock: core.Clock, Recorder: recorder},
		spendcap.NewController(p.Ledger, kube, recorder),
		hash.NewController(kube),
		record.NewController(kube, p.Client, p.InstanceTypes, p.Joins),
		termination.NewController(kube, recorder),
		firewalls,
		openings,
		&credential.Controller{Kube: kube, Joins: p.Joins},
		&renewal.Controller{Kube: kube, Joins: p.Joins},
		&providerid.Controller{Kube: kube},
		&labeling.Controller{Kube: kube, Recorder: recorder, Servers: p.Servers, Labeler: p.Labeler},
		&billing.Controller{Kube: kube, Servers: p.Servers, InstanceTypes: p.InstanceTypes},
		lifecycle.NewController(lifecycle.Config{
			Kube: kube, Live: core.GetAPIReader(), Recorder: recorder, Clock: core.Clock, Client: p.Client, Cluster: p.Cluster,
			Servers: p.Servers, Labeler: p.Labeler, Deleter: p.Deleter, Attempts: p.Attempts, Availability: p.InstanceTypes.Availability,
		}, rules.Policy{DryRun: opts.GarbageCollectionDryRun, InitializationTimeout: opts.InitializationTimeout}),
		capacity.NewController(kube, core.KubernetesInterface.CoreV1().ConfigMaps(opts.Namespace), p.InstanceTypes),
		&departure.Controller{Kube: kube, ConfigMaps: core.KubernetesInterface.CoreV1().ConfigMaps(opts.Namespace), Clock: core.Clock},
		paidhour.NewController(paidhour.Config{
			Kube: kube, Recorder: recorder, Cluster: cluster, Clock: core.Clock, History: planner.History, Shortage: planner.Shortage,
		}),
		&metrics.Controller{Kube: kube, InstanceTypes: p.InstanceTypes},
		refresh.NewPlans(kube, p.InstanceTypes),
		refresh.NewPrices(p.Pricing),
		refresh.NewAvailability(p.InstanceTypes),
	)
	if opts.ApproveKubeletServingCertificates {
		all = append(all, servingcert.NewController(kube, recorder, core.Clock, p.Servers))
	}
	if opts.CredentialsReload {
		all = append(all, refresh.NewCredentials(opts.CredentialsDir, p.Client, p.InstanceTypes.Availability))
	}
	return all, nil
}

// onElection finds the NodeClaims that the previous leader may have launched. Launches block until it has finished. It
// then keeps running, to resume launches that were paused because UpCloud's list of servers could not be read.
func onElection(core *coreoperator.Operator, p *providers.Providers) manager.RunnableFunc {
	return func(ctx context.Context) error {
		// The poll returns an error only at shutdown.
		_ = wait.PollUntilContextCancel(ctx, time.Second, true, func(ctx context.Context) (bool, error) {
			err := p.Attempts.Lead(ctx, core.GetAPIReader())
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "failed taking over unlaunched NodeClaims")
			}
			return err == nil, nil
		})
		wait.UntilWithContext(ctx, p.Launcher.AwaitList, 3*time.Second)
		return nil
	}
}
