package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instancetype/daemons"
)

// Reasons on a NodeClaim's Launched condition while core retries.
const (
	reasonReadinessUnknown = "NodeClassReadinessUnknown"
	reasonInstanceTypes    = "InstanceTypeResolutionFailed"
	reasonCreateRequest    = "CreateRequestFailed"
	reasonServerCreation   = "ServerCreationFailed"
)

// Create gives a NodeClaim exactly one server, and returns without waiting for it to start.
func (c *CloudProvider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	request, err := c.request(ctx, claim)
	if cloudprovider.IsNodeClassNotReadyError(err) && c.config.Adopter.Restored(ctx, claim, nil) {
		// A restore may bring the class back after its NodeClaims, and core would delete them on this error.
		return nil, retry(reasonReadinessUnknown,
			fmt.Errorf("the restored NodeClaim waits for UpCloudNodeClass %s; restore that too", claim.Spec.NodeClassRef.Name))
	}
	if err != nil {
		return nil, err
	}
	// A server that was already bought for this NodeClaim is used even if the NodeClass is not ready.
	created, err := c.existing(ctx, request)
	if !errors.Is(err, instance.ErrNothingToRecover) {
		return created, launchError(err)
	}
	if err := checkReady(request.Class); err != nil {
		return nil, err
	}
	launched, err := c.config.Launcher.Launch(ctx, request)
	if err != nil {
		return nil, launchError(err)
	}
	created = c.describe(ctx, request, launched)
	if blocks := c.passedOver(request); len(blocks) > 0 {
		created.Annotations[v1alpha1.AnnotationPassedOver] = pretty.Slice(blocks, 3)
	}
	return created, nil
}

// passedOver describes the blocks in force that cover an offering which the NodeClaim's NodePool allows.
func (c *CloudProvider) passedOver(request *instance.Request) []string {
	record, allowed := c.config.InstanceTypes.Availability, instance.Requirements(request.Claim)
	blocks := record.ClassBlocks(request.Class)
	if pool := request.Pool; pool != nil {
		blocks = append(blocks, record.PoolBlocks(request.Class, pool)...)
		allowed = scheduling.NewNodeSelectorRequirementsWithMinValues(pool.Spec.Template.Spec.Requirements...)
	}
	return lo.FilterMap(blocks, func(block availability.Block, _ int) (string, bool) {
		covered := slices.ContainsFunc(request.Types, func(plan *cloudprovider.InstanceType) bool {
			return plan.Requirements.Intersects(allowed) == nil &&
				slices.ContainsFunc(plan.Offerings, func(o *cloudprovider.Offering) bool {
					return block.CoversOffering(plan.Name, o.Zone()) && o.Requirements.Intersects(allowed) == nil
				})
		})
		partial := block.Extent() == availability.ExtentOffering || block.Extent() == availability.ExtentZone
		return fmt.Sprintf("%s (%s)", block.Describe(), block.Kind), covered && partial
	})
}

// existing finds a server that the NodeClaim already has: from before a restore from backup, or from a launch whose
// response was lost.
func (c *CloudProvider) existing(ctx context.Context, request *instance.Request) (*karpv1.NodeClaim, error) {
	if adopted, err := c.adopt(ctx, request); !errors.Is(err, instance.ErrNothingToRecover) {
		return adopted, err
	}
	launched, err := c.config.Launcher.Recover(ctx, request.Claim, request.Class)
	if err == nil {
		return c.describe(ctx, request, launched), nil
	}
	if _, released := errors.AsType[*instance.ReleaseError](err); released {
		// Recover has listed the servers again, and only that newer list may show that the NodeClaim was restored.
		if adopted, err := c.adopt(ctx, request); !errors.Is(err, instance.ErrNothingToRecover) {
			return adopted, err
		}
	}
	return nil, err
}

func launchError(err error) error {
	switch _, released := errors.AsType[*instance.ReleaseError](err); {
	case err == nil:
		return nil
	case released:
		// On this error Karpenter core deletes the NodeClaim, and reports the cause in events on it and on its pods.
		return cloudprovider.NewInsufficientCapacityError(err)
	case errors.Is(err, errClassUnchecked):
		return retry(reasonReadinessUnknown, err)
	case errors.Is(err, instance.ErrUserData):
		return retry(reasonCreateRequest, err)
	default:
		return retry(reasonServerCreation, err)
	}
}

func (c *CloudProvider) request(ctx context.Context, claim *karpv1.NodeClaim) (*instance.Request, error) {
	class, err := c.nodeClass(ctx, claim.Spec.NodeClassRef)
	if apierrors.IsNotFound(err) {
		return nil, cloudprovider.NewNodeClassNotReadyError(err)
	}
	if err != nil {
		return nil, retry(reasonReadinessUnknown, err)
	}
	request := &instance.Request{Claim: claim, Class: class, Guard: c.config.Guard}
	if request.Types, err = c.config.InstanceTypes.List(ctx, class, instance.Requirements(claim)); err != nil {
		return nil, retry(reasonInstanceTypes, err)
	}
	if class.Spec.Storage.MaxSize > 0 {
		if request.ExtraStorage, err = daemons.ExtraStorage(ctx, c.config.Kube, claim.Spec.Taints, request.Types); err != nil {
			return nil, retry(reasonInstanceTypes, err)
		}
	}
	poolName := claim.Labels[karpv1.NodePoolLabelKey]
	if poolName == "" {
		return request, nil
	}
	pool := &karpv1.NodePool{}
	if err := c.config.Kube.Get(ctx, client.ObjectKey{Name: poolName}, pool); apierrors.IsNotFound(err) {
		return request, nil
	} else if err != nil {
		return nil, retry(reasonInstanceTypes, err)
	}
	request.Pool = pool
	if c.config.Overlays != nil {
		if request.Types, err = c.config.Overlays.ApplyAll(poolName, request.Types); err != nil {
			return nil, retry(reasonInstanceTypes, err)
		}
	}
	return request, nil
}

func checkReady(class *v1alpha1.UpCloudNodeClass) error {
	ready := class.StatusConditions(status.WithObservedOnly()).Root()
	current := ready != nil && ready.ObservedGeneration == class.Generation
	switch {
	case !class.DeletionTimestamp.IsZero():
		return cloudprovider.NewNodeClassNotReadyError(fmt.Errorf("UpCloudNodeClass %s is being deleted", class.Name))
	case current && ready.IsFalse():
		return cloudprovider.NewNodeClassNotReadyError(fmt.Errorf("UpCloudNodeClass %s has %s", class.Name, ready.Message))
	case !current || !ready.IsTrue():
		// An oversized NodeClass may never get a status. A NodeClaim that kept waiting for one would block provisioning
		// in all NodePools.
		if err := sizelimit.Class(class); err != nil {
			return cloudprovider.NewNodeClassNotReadyError(fmt.Errorf("UpCloudNodeClass %s: %w", class.Name, err))
		}
		return retry(reasonReadinessUnknown, fmt.Errorf("UpCloudNodeClass %s has not been checked since it last changed", class.Name))
	default:
		return nil
	}
}

// retry returns an error on which core keeps the NodeClaim, shows the reason on it, and calls Create again.
func retry(reason string, err error) error {
	return cloudprovider.NewCreateError(err, reason, sizelimit.Message(err.Error()))
}

// Quote tells what Create could do now, for a NodeClaim that need not exist yet.
func (c *CloudProvider) Quote(ctx context.Context, pool *karpv1.NodePool, claim *karpv1.NodeClaim) (instance.Quote, error) {
	request, err := c.request(ctx, claim)
	if err != nil {
		return instance.Quote{}, err
	}
	return c.config.Launcher.Quote(request, pool), nil
}

// classCheckTimeout is how long a NodeClaim that was restored from a backup waits for its NodeClass to be checked.
// Karpenter core deletes a NodeClaim that has not launched after five minutes.
const classCheckTimeout = time.Minute

var errClassUnchecked = errors.New("the restored NodeClaim waits for its UpCloudNodeClass to be checked")

// adopt reconnects a NodeClaim that was restored from a backup to its running server. For any other NodeClaim it
// returns instance.ErrNothingToRecover.
func (c *CloudProvider) adopt(ctx context.Context, request *instance.Request) (*karpv1.NodeClaim, error) {
	claim := request.Claim
	class := request.Class
	if !c.config.Adopter.Restored(ctx, claim, class) {
		return nil, instance.ErrNothingToRecover
	}
	// Until the NodeClass has a status, the node's template is unknown, so a later change of template would not be seen
	// as drift.
	_, unchecked := errors.AsType[*cloudprovider.CreateError](checkReady(class))
	if unchecked && c.config.Clock.Since(claim.CreationTimestamp.Time) < classCheckTimeout {
		return nil, errClassUnchecked
	}
	launched, err := c.config.Adopter.Adopt(ctx, claim, class)
	if err != nil {
		return nil, err
	}
	adopted := c.describe(ctx, request, launched)
	// The NodeClaim keeps its own annotations on what the server was launched from. Only the root disk, the creation
	// time and the hostname are overwritten from the server.
	fromServer := lo.PickByKeys(adopted.Annotations, []string{v1alpha1.AnnotationRootDisk, v1alpha1.AnnotationServerCreated})
	if hostname := launched.Server.Hostname; hostname != instance.Hostname(class.Spec.HostnamePrefix, claim) {
		fromServer[v1alpha1.AnnotationHostname] = hostname
	}
	// The node may have initialised long ago, so the initialisation timeout must not apply to it.
	delete(adopted.Annotations, v1alpha1.AnnotationAwaitsInitialization)
	// The class may have changed since the launch. A missing record is made later, if the hashes show that it has not.
	if lo.HasKey(claim.Annotations, v1alpha1.AnnotationHash) {
		delete(adopted.Annotations, v1alpha1.AnnotationLaunchedWith)
	}
	adopted.Annotations = lo.Assign(lo.OmitByKeys(adopted.Annotations, lo.Keys(claim.Annotations)), fromServer)
	return adopted, nil
}
