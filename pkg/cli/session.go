package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
)

const (
	flagNoCluster  = "no-cluster"
	flagListPrices = "list-prices"
)

var errNoCluster = errors.New("--no-cluster was given")

// priceSource says where a command takes the plans and prices from, unless it is given --list-prices.
type priceSource int

const (
	needsAccount priceSource = iota
	// accountIfAny takes the built-in list if there are no credentials.
	accountIfAny
)

// open reads the settings and, if asked to, connects to the cluster. A cluster that cannot be reached is no error.
func (in *invocation) open(ctx context.Context, useCluster bool) (*session.Session, error) {
	s := &session.Session{Offline: errNoCluster, InControllerPod: os.Getenv(serviceVariable) != "", Note: in.note}
	if useCluster {
		s.Kube, s.KubeVersion, s.Offline = in.connect(ctx)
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
