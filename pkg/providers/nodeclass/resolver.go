// Package nodeclass resolves a NodeClass against UpCloud and the cluster, and says whether it can launch servers. It
// writes nothing, so the status controller and the subcommands both use it.
package nodeclass

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/join"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/template"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	// Interval is how often a class should be resolved.
	Interval = 15 * time.Second
	// A class that is Ready is checked against UpCloud once a minute. An edited one gets answers that postdate the
	// edit, since its author may have just made the network or template.
	readyMaxAge  = time.Minute
	editedMaxAge = time.Second
)

type Config struct {
	Kube          client.Client
	Clock         clock.Clock
	Client        *upcloud.Client
	Templates     *template.Provider
	Networks      *network.Provider
	Joins         *join.Provider
	InstanceTypes *instancetype.Provider
	ClusterZone   string
	// SkipServerGroupCheck is for an account that may use a server group but not read it.
	SkipServerGroupCheck   bool
	CloudControllerManager bool
}

// Resolver works out the status of NodeClasses.
type Resolver struct {
	Config

	listings listings
}

func NewResolver(config Config) *Resolver {
	return &Resolver{Config: config, listings: newListings(&config)}
}

// Resolve updates the class's status in memory. It returns the error of a lookup that failed, which leaves a class
// that was already resolved as it was.
func (c *Resolver) Resolve(ctx context.Context, class *v1alpha1.UpCloudNodeClass) error {
	r := c.newResolution(class)
	defer causesFirst(class)
	current := IsCurrent(class)
	conditions := func() status.ConditionSet { return class.StatusConditions(status.WithClock(c.Clock)) }
	if excess := limitProblem(class); excess.reason != "" {
		excess.set(conditions(), v1alpha1.ConditionValidationSucceeded)
		return nil
	}
	r.validateSpec()
	r.checkTrial()
	r.checkBlocks()
	failure := r.confirmPlacement(ctx)
	if failure == nil {
		failure = r.resolveCluster(ctx)
		unreachable := r.checkRoute(ctx)
		if missing := c.catalogueProblem(); missing.reason != "" && failure == nil {
			r.invalid(missing.reason, "%s", missing.message)
		}
		class.Status = r.class.Status
		class.Status.RefusedTiers = c.InstanceTypes.RefusedTiers(class)
		unreachable.set(conditions(), v1alpha1.ConditionControlPlaneReachable)
		for _, condition := range []string{v1alpha1.ConditionZonesReady, v1alpha1.ConditionStorageTemplateReady} {
			r.show(conditions(), condition)
		}
	}
	// A failed lookup makes a condition Unknown only on a class that has no verdict for its current spec.
	if failure != nil && !current {
		conditions().SetUnknownWithReason(failure.condition, failure.reason, sizelimit.Message(failure.err.Error()))
	} else if failure != nil {
		c.showCatalogueProblem(conditions())
	}
	if failure == nil || r.problems[v1alpha1.ConditionValidationSucceeded].reason != "" {
		r.show(conditions(), v1alpha1.ConditionValidationSucceeded)
	}
	if failure != nil && r.zoneMistake.reason != "" {
		r.zoneMistake.set(conditions(), v1alpha1.ConditionZonesReady)
	}
	c.launchProblem(class).set(conditions(), v1alpha1.ConditionLaunchesHealthy)
	c.cloudControllerProblem(class).set(conditions(), v1alpha1.ConditionCloudControllerCompatible)
	c.firewallProblem(class).set(conditions(), v1alpha1.ConditionPublicInterfaceFiltered)
	if failure != nil {
		return failure.err
	}
	return nil
}

func (c *Resolver) newResolution(class *v1alpha1.UpCloudNodeClass) *resolution {
	r := &resolution{
		Resolver: c, class: class.DeepCopy(), previous: &class.Status, maxAge: editedMaxAge,
		problems: map[string]problem{}, warnings: map[string]problem{},
	}
	r.wasReady = IsCurrent(class) && IsReady(class)
	if r.wasReady {
		r.maxAge = readyMaxAge
	} else if IsCurrent(class) {
		r.maxAge = Interval
	}
	return r
}
