// Package servingcert approves the serving certificates that our own nodes' kubelets ask for. It believes only what
// UpCloud says of a server, since a kubelet writes its own Node's addresses.
package servingcert

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	reasonNotApproved = "ServingCertificateNotApproved"
	shortestWait      = 5 * time.Second
	longestWait       = 15 * time.Minute
)

type signingRequest = certificatesv1.CertificateSigningRequest

var errNotLaunched = errors.New("the NodeClaim does not name its server yet")

// Controller never denies a request, so that an administrator or another approver can still approve it.
type Controller struct {
	kube     client.Client
	recorder events.Recorder
	clock    clock.PassiveClock
	servers  *instance.Servers

	lookups *rate.Limiter
	answers map[types.UID]answer
}

func NewController(kube client.Client, recorder events.Recorder, clk clock.PassiveClock, servers *instance.Servers) *Controller {
	return &Controller{
		kube: kube, recorder: recorder, clock: clk, servers: servers,
		lookups: rate.NewLimiter(lookupsPerSecond, lookupBurst), answers: map[types.UID]answer{},
	}
}

// Reconcile approves a request of one of our nodes, or says on its NodeClaim why not.
func (c *Controller) Reconcile(ctx context.Context, csr *signingRequest) (reconcile.Result, error) {
	node := waitingNode(csr)
	if node == "" {
		return reconcile.Result{}, nil
	}
	claims, err := c.claimsOf(ctx, node)
	if err != nil {
		return reconcile.Result{}, err
	}
	// A refused request is retried, because a NodeClaim may still register as this node, and the server may still get
	// the address. Waiting for as long as the request is old doubles the wait each time.
	wait := lo.Clamp(c.clock.Since(csr.CreationTimestamp.Time), shortestWait, longestWait)
	for _, claim := range claims {
		switch err := c.check(ctx, csr, node, claim); {
		case err == nil:
			return c.approve(ctx, csr, claim)
		case errors.Is(err, errRateLimited), errors.Is(err, errNotLaunched):
			wait = shortestWait
		default:
			message := sizelimit.Message(fmt.Sprintf("The request %s for a serving certificate is not approved: %v", csr.Name, err))
			c.recorder.Publish(events.Event{
				InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: reasonNotApproved, Message: message,
				DedupeValues: []string{string(claim.UID), v1alpha1.Digest(err.Error())},
			})
		}
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// claimsOf returns our NodeClaims that registered under a Node's name, or would.
func (c *Controller) claimsOf(ctx context.Context, node string) ([]*karpv1.NodeClaim, error) {
	classes, claims := &v1alpha1.UpCloudNodeClassList{}, &karpv1.NodeClaimList{}
	for _, list := range []client.ObjectList{classes, claims} {
		if err := c.kube.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	prefixes := map[string]string{}
	for i := range classes.Items {
		prefixes[classes.Items[i].Name] = classes.Items[i].Spec.HostnamePrefix
	}
	var found []*karpv1.NodeClaim
	for i := range claims.Items {
		claim := &claims.Items[i]
		if !v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) {
			continue
		}
		if instance.NodeName(prefixes[claim.Spec.NodeClassRef.Name], claim) == node {
			found = append(found, claim.DeepCopy())
		}
	}
	return found, nil
}

// check returns why a request cannot be approved, or nil. It calls UpCloud only if all other checks pass.
func (c *Controller) check(ctx context.Context, csr *signingRequest, node string, claim *karpv1.NodeClaim) error {
	request, err := parse(&csr.Spec)
	switch {
	case err != nil:
		return err
	case !claim.DeletionTimestamp.IsZero():
		return errors.New("the NodeClaim is being deleted")
	case claim.Status.ProviderID == "":
		return errNotLaunched
	}
	server, err := c.serverOf(ctx, claim)
	if err != nil {
		return fmt.Errorf("looking up the server: %w", err)
	}
	return checkHosts(request, node, &server)
}

func (c *Controller) approve(ctx context.Context, csr *signingRequest, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	csr.Status.Conditions = append(csr.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
		Type: certificatesv1.CertificateApproved, Status: corev1.ConditionTrue, Reason: "KarpenterVerified",
		Message: "Its names and addresses are those of the server of NodeClaim " + claim.Name,
	})
	switch err := c.kube.SubResource("approval").Update(ctx, csr); {
	case err == nil:
		log.FromContext(ctx).Info("approved a serving certificate", "NodeClaim", claim.Name)
	case apierrors.IsConflict(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil
	case !apierrors.IsNotFound(err):
		return reconcile.Result{}, fmt.Errorf("approving a serving certificate: %w", err)
	}
	return reconcile.Result{}, nil
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return controllerruntime.NewControllerManagedBy(m).
		Named("node.servingcertificate").
		For(&signingRequest{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 1}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

const (
	// answerLifetime is how long UpCloud's answer about a server, or its failure, serves all of that node's requests.
	answerLifetime   = 30 * time.Second
	lookupsPerSecond = 1
	lookupBurst      = 20
)

var errRateLimited = errors.New("too many servers were looked up just now")

type answer struct {
	server upcloud.Server
	err    error
	at     time.Time
}

// serverOf returns a launched NodeClaim's server, if that is this cluster's. Lookups are cached and rate limited, so that
// a flood of certificate requests cannot use up the API calls that launches need. It is not safe for concurrent use.
func (c *Controller) serverOf(ctx context.Context, claim *karpv1.NodeClaim) (upcloud.Server, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok {
		return upcloud.Server{}, errors.New("the NodeClaim's provider ID is not UpCloud's")
	}
	now := c.clock.Now()
	maps.DeleteFunc(c.answers, func(_ types.UID, a answer) bool { return now.Sub(a.at) >= answerLifetime })
	if known, ok := c.answers[claim.UID]; ok {
		return known.server, known.err
	}
	if !c.lookups.AllowN(now, 1) {
		return upcloud.Server{}, errRateLimited
	}
	server, err := c.servers.Get(ctx, uuid, claim)
	c.answers[claim.UID] = answer{server: server, err: err, at: c.clock.Now()}
	return server, err
}
