// Package firewall puts a class's firewall settings in force on its servers, and keeps pods off a new node until then.
package firewall

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/nodeclaim"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/availability"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/network"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	retryInterval = 5 * time.Second
	// changing is recorded before the first of two calls. If the second fails, both are repeated for whatever the class
	// asks by then, even if that is what it asked before.
	changing = "changing"
)

// Controller sets firewalls. It is also core's registration hook.
type Controller struct {
	Kube         client.Client
	Recorder     events.Recorder
	Clock        clock.PassiveClock
	Client       *upcloud.Client
	Servers      *instance.Servers
	Availability *availability.Record
}

var _ cloudprovider.NodeLifecycleHook = (*Controller)(nil)

// Name identifies the controller in logs and metrics, and the hook in a NodeClaim's Registered condition.
func (*Controller) Name() string { return v1alpha1.FirewallHook }

// Registered keeps the unregistered taint on a node until its firewall is as the class asks, and the class's delay
// has passed.
func (c *Controller) Registered(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.NodeLifecycleHookResult, error) {
	class, err := nodeclaim.ClassOf(ctx, c.Kube, claim)
	if err != nil {
		return cloudprovider.NodeLifecycleHookResult{}, client.IgnoreNotFound(err)
	}
	if inForce(claim, class) != settingsFor(claim, class).state {
		return cloudprovider.NodeLifecycleHookResult{RequeueAfter: retryInterval}, nil
	}
	// Core does not watch the class, so only polling notices that the delay has been removed.
	if left := v1alpha1.FirewallSettles(claim).Sub(c.Clock.Now()); left > 0 && class.FirewallDelay() > 0 {
		return cloudprovider.NodeLifecycleHookResult{RequeueAfter: min(left, retryInterval)}, nil
	}
	return cloudprovider.NodeLifecycleHookResult{}, nil
}

// Reconcile applies the class's settings when they differ from those last applied.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	uuid, ok := upcloud.ParseProviderID(claim.Status.ProviderID)
	if !ok || !v1alpha1.IsLive(claim) {
		return reconcile.Result{}, nil
	}
	class, err := nodeclaim.ClassOf(ctx, c.Kube, claim)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted := settingsFor(claim, class)
	if claim.Annotations[v1alpha1.AnnotationFirewall] == wanted.state {
		return reconcile.Result{}, nil
	}
	if was := inForce(claim, class); was != wanted.state {
		if done, err := c.apply(ctx, uuid, claim, was, wanted); !done {
			return c.retry(claim, class, err), nil
		}
		c.Availability.Clear(availability.ClassScope(availability.SourceFirewall, class))
		log.FromContext(ctx).Info("set firewall", "server", uuid, "rules", len(wanted.rules))
	}
	return reconcile.Result{}, client.IgnoreNotFound(c.record(ctx, claim, wanted.state, class.FirewallDelay()))
}

// record writes the state and the end of a new node's delay in one patch, so that the hook never sees one alone.
func (c *Controller) record(ctx context.Context, claim *karpv1.NodeClaim, state string, delay time.Duration) error {
	annotations := map[string]string{v1alpha1.AnnotationFirewall: state}
	if delay > 0 && claim.Status.NodeName == "" {
		annotations[v1alpha1.AnnotationFirewallSettles] = c.Clock.Now().Add(delay).UTC().Format(time.RFC3339Nano)
	}
	return nodeclaim.Annotate(ctx, c.Kube, claim, annotations)
}

// apply orders its two calls so that a firewall is never on without its rules. Rules that another tool set stay,
// unless the class has or had rules of its own.
func (c *Controller) apply(ctx context.Context, uuid string, claim *karpv1.NodeClaim, was string, wanted settings) (bool, error) {
	rules, err := network.FirewallRules(wanted.rules)
	if err != nil {
		return false, err
	}
	if ready, err := c.modifiable(ctx, uuid, claim); !ready {
		return false, err
	}
	on := wanted.state != v1alpha1.FirewallWithoutRules(false)
	wasOn := was != v1alpha1.FirewallWithoutRules(false)
	setRules := hasRules(was) || len(rules) > 0
	if setRules && on != wasOn && was != changing {
		err = c.record(ctx, claim, changing, 0)
	}
	if err == nil && wasOn && !on {
		err = c.Client.SetFirewall(ctx, uuid, false)
	}
	if err == nil && setRules {
		err = c.Client.SetFirewallRules(ctx, uuid, rules)
	}
	if err == nil && on && (!wasOn || was == changing) {
		err = c.Client.SetFirewall(ctx, uuid, true)
	}
	return err == nil, err
}

// modifiable is false while the server is in maintenance, when UpCloud has been seen to refuse rules. It reads the
// shared list of servers, so that many waiting servers cost one call.
func (c *Controller) modifiable(ctx context.Context, uuid string, claim *karpv1.NodeClaim) (bool, error) {
	inventory, err := c.Servers.List(ctx, retryInterval)
	if err != nil {
		return false, err
	}
	server, listed := inventory.Servers[uuid]
	if !listed {
		if server, err = c.Servers.Get(ctx, uuid, claim); err != nil {
			return false, err
		}
	}
	return server.State != upcloud.ServerMaintenance, nil
}

func (c *Controller) retry(claim *karpv1.NodeClaim, class *v1alpha1.UpCloudNodeClass, err error) reconcile.Result {
	kind := upcloud.KindOf(err)
	if err == nil || kind.Temporary() || kind == upcloud.KindWrongState {
		return reconcile.Result{RequeueAfter: wait.Jitter(retryInterval, 0.2)}
	}
	block := availability.Block{Scope: availability.ClassScope(availability.SourceFirewall, class), Kind: kind, Cause: err.Error()}
	if isBackstop(claim, class) && kind == upcloud.KindForbidden && !upcloud.AsError(err).AboutTrialFirewall() {
		block.Cause += "; these rules close node ports, and spec.firewall: false does without them"
	}
	cause := block.Cause
	if upcloud.AsError(err).AboutTrialFirewall() {
		// The block has no time limit: waiting does not end a trial, and each retry would buy a server. UpCloud did not
		// report that this account is on trial, so it will not report the end of the trial either.
		block.Kind = upcloud.KindTrial
		block.EndsWhen = "the class is edited"
		block.Cause += "; " + instance.TrialFirewallAdvice
		cause = block.Cause + "; or " + availability.Fix(block.Kind)
	}
	// Only an unregistered NodeClaim pauses launches. A registered one never times out, and would renew the pause for
	// ever.
	if claim.Status.NodeName == "" && (kind == upcloud.KindInvalid || kind == upcloud.KindForbidden) {
		c.Availability.Strike(block)
	}
	c.Recorder.Publish(events.Event{
		InvolvedObject: claim, Type: corev1.EventTypeWarning, Reason: "FirewallNotSet", DedupeValues: []string{string(claim.UID)},
		Message: fmt.Sprintf("The firewall settings of UpCloudNodeClass %s are not in force: %s", claim.Spec.NodeClassRef.Name, cause),
	})
	return reconcile.Result{RequeueAfter: time.Minute}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return nodeclaim.Register(m, c.Name(), 10, c, nodeclaim.ClassEdits)
}
