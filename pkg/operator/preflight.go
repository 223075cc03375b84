package operator

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/options"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const preflightTimeout = 10 * time.Second

// loadRESTConfig finds the cluster as core does.
func loadRESTConfig() (*rest.Config, error) {
	restConfig, err := config.GetConfig()
	if err != nil {
		return nil, fmt.Errorf("no Kubernetes cluster to work with: set KUBECONFIG, or run in a pod (%w)", err)
	}
	return restConfig, nil
}

// checkCluster reports the problems on which core would panic or wait for ever.
func checkCluster(ctx context.Context, opts *options.Options) error {
	var problems []error
	outsideCluster := os.Getenv("KUBERNETES_SERVICE_HOST") == ""
	if outsideCluster && !opts.Core.DisableLeaderElection && opts.Core.LeaderElectionNamespace == "" {
		problems = append(problems, errors.New("outside a cluster, set LEADER_ELECTION_NAMESPACE, or DISABLE_LEADER_ELECTION=true"))
	}
	restConfig, err := loadRESTConfig()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 3*preflightTimeout)
		defer cancel()
		err = crds.Check(ctx, restConfig, opts.Core.FeatureGates)
	}
	return errors.Join(append(problems, err)...)
}

// checkAccount reports refused credentials and an unknown zone. It ignores an outage of UpCloud, which will pass.
func checkAccount(ctx context.Context, opts *options.Options, p *providers.Providers) error {
	ctx, cancel := context.WithTimeout(ctx, preflightTimeout)
	defer cancel()
	zones, err := p.Networks.Zones(ctx, 0)
	if upcloud.KindOf(err) == upcloud.KindUnauthorized && !opts.CredentialsReload {
		return fmt.Errorf("UpCloud refuses the credentials (%s): check UPCLOUD_TOKEN, or UPCLOUD_USERNAME and UPCLOUD_PASSWORD",
			upcloud.AsError(err).Summary())
	}
	ids := upcloud.ZoneIDs(zones)
	if len(ids) > 0 && !slices.Contains(ids, opts.ClusterZone) {
		return fmt.Errorf("CLUSTER_ZONE is %q, and must be one of %s", opts.ClusterZone, strings.Join(ids, ", "))
	}
	return nil
}
