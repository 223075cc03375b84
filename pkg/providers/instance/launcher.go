package instance

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/spend"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// LauncherConfig sets up a Launcher.
type LauncherConfig struct {
	Servers       *Servers
	Attempts      *Attempts
	InstanceTypes *instancetype.Provider
	Joins         *join.Provider
	// Ledger counts each launch against the spend caps. It must be told of each server that Launch or Recover returns.
	Ledger *spend.Ledger
	// Kube reads from the manager's cache.
	Kube     client.Reader
	Recorder events.Recorder
}

// Launcher buys servers.
type Launcher struct {
	servers       *Servers
	cluster       Cluster
	api           *upcloud.Client
	clock         clock.Clock
	attempts      *Attempts
	instanceTypes *instancetype.Provider
	availability  *availability.Record
	joins         *join.Provider
	ledger        *spend.Ledger
	kube          client.Reader
	recorder      events.Recorder

	gate    *gate
	unclear unclearCreations
	turns   turns
}

// NewLauncher returns a Launcher for the cluster and the account of config.Servers.
func NewLauncher(config LauncherConfig) *Launcher {
	servers := config.Servers
	record := config.InstanceTypes.Availability
	return &Launcher{
		servers: servers, cluster: servers.cluster, api: servers.api, clock: servers.clock,
		attempts: config.Attempts, instanceTypes: config.InstanceTypes, joins: config.Joins, ledger: config.Ledger,
		kube: config.Kube, recorder: config.Recorder, availability: record, gate: newGate(),
		unclear: unclearCreations{record: record, clock: servers.clock, busy: sets.New[availability.Scope]()},
		turns:   turns{record: record, clock: servers.clock, pools: map[availability.Scope]*turn{}},
	}
}

func (p *Launcher) warn(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) {
	warn(ctx, p.recorder, claim, reason, message)
}
