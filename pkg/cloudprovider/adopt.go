package cloudprovider

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
)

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
