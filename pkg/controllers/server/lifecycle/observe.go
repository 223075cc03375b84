package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/controllers/server/rules"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/instance"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	parallelProbes = 10
	// probeTimeout keeps one answer that hangs from holding up the verdicts on other servers.
	probeTimeout = 10 * time.Second
)

// observation is what a pass has read, and what is to be done about it.
type observation struct {
	snapshot *rules.Snapshot
	outcome  rules.Outcome
	// confirmed means that the NodeClaims and Nodes came from the API server. Nothing is destroyed otherwise.
	confirmed bool
}

// observe classifies the cached NodeClaims and Nodes. If any verdict must be confirmed and is not stalled, it reads them
// from the API server and classifies again.
func (c *Controller) observe(ctx context.Context) (observation, error) {
	c.listDisks(ctx)
	maxAge := freshList
	if c.Clock.Now().Before(c.listDue) {
		maxAge = instance.PollInterval
	}
	inventory, err := c.Servers.List(ctx, maxAge)
	if err != nil {
		return observation{}, err
	}
	c.jobs.wait()
	disks := c.disks.Swap(nil)
	s, err := c.snapshot(ctx, c.Kube, rules.Sources{Cluster: c.Cluster, Inventory: inventory, GaveUp: c.Attempts.GaveUp}, disks)
	if err != nil {
		return observation{}, err
	}
	s.Probes = c.probeAll(ctx, rules.Suspects(s, c.memory, c.Policy))
	if rules.NeedsCredits(s) {
		s.Credits = c.credits(ctx)
	}
	outcome := rules.Classify(s, c.memory, c.Policy)
	if !slices.ContainsFunc(outcome.Verdicts, func(v rules.Verdict) bool { return c.stalls.needsConfirming(v, s.Now) }) {
		return observation{snapshot: s, outcome: outcome}, ctx.Err()
	}
	// This also catches a stop that belongs to a deletion or a reboot begun while UpCloud was answering.
	if s, err = c.snapshot(ctx, c.Live, s.Sources, disks); err != nil {
		return observation{}, err
	}
	return observation{snapshot: s, outcome: rules.Classify(s, c.memory, c.Policy), confirmed: true}, ctx.Err()
}

// listDisks lists the disks in the background, so that a slow answer does not delay the replacement of a server.
func (c *Controller) listDisks(ctx context.Context) {
	if c.Clock.Now().Before(c.disksDue) {
		return
	}
	c.disksDue = c.Clock.Now().Add(diskInterval - freshList)
	c.jobs.start(ctx, "disks", false, func(ctx context.Context) error {
		disks, err := c.Deleter.ListDisks(ctx)
		if err == nil {
			c.disks.Store(&disks)
		}
		return err
	})
}

// snapshot reads the NodeClaims and Nodes. The result holds the cache's own objects, which must not be changed.
func (c *Controller) snapshot(ctx context.Context, from client.Reader, s rules.Sources, disks *[]upcloud.Storage) (*rules.Snapshot, error) {
	claims, nodes := &karpv1.NodeClaimList{}, &corev1.NodeList{}
	for _, list := range []client.ObjectList{claims, nodes} {
		if err := from.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing %T, %w", list, err)
		}
	}
	s.Now = c.Clock.Now()
	s.Claims, s.Nodes = claims.Items, nodes.Items
	s.Deletions = c.Deleter.Deletions()
	if disks != nil {
		s.Disks = new(c.Deleter.SortDisks(*disks, claims.Items))
	}
	return rules.NewSnapshot(s), nil
}

func (c *Controller) probeAll(ctx context.Context, suspects []*rules.Machine) map[string]rules.Probe {
	probes, errs := make([]rules.Probe, len(suspects)), make([]error, len(suspects))
	workqueue.ParallelizeUntil(ctx, parallelProbes, len(suspects), func(i int) { probes[i], errs[i] = c.probe(ctx, suspects[i]) })
	logFailure(ctx, "check a server", lo.FirstOrEmpty(lo.Compact(errs)))
	return lo.SliceToMap(lo.Range(len(suspects)), func(i int) (string, rules.Probe) { return suspects[i].UUID, probes[i] })
}

// probe asks UpCloud before it reads the Lease, so that any later renewal is known to have come after the fault was
// seen.
func (c *Controller) probe(ctx context.Context, m *rules.Machine) (probe rules.Probe, err error) {
	if m.Server == nil || rules.FaultOf(m.Server.State) != "" {
		probe.Fault, err = c.lookUp(ctx, m)
		probe.Failed = err != nil
	}
	probe.At = c.Clock.Now()
	if m.Node == nil || probe.Failed {
		probe.Busy = probe.Failed
		return probe, err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	err = c.readLease(ctx, m.Node.Name, &probe)
	if probe.Fault != "" {
		return probe, err
	}
	pods, podsErr := nodeutils.GetPods(ctx, c.Kube, m.Node.Name)
	probe.Busy = podsErr != nil || slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		return !podutils.IsTerminal(pod) && !podutils.IsOwnedByDaemonSet(pod) && !podutils.IsOwnedByNode(pod)
	})
	return probe, errors.Join(err, podsErr)
}

func (c *Controller) readLease(ctx context.Context, node string, probe *rules.Probe) error {
	lease := &coordinationv1.Lease{}
	err := c.Live.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: node}, lease)
	if client.IgnoreNotFound(err) != nil {
		probe.LeaseUnknown = true
		return fmt.Errorf("reading the Lease of Node %s, %w", node, err)
	}
	probe.LeaseDuration = time.Duration(lo.FromPtr(lease.Spec.LeaseDurationSeconds)) * time.Second
	probe.Renewed = lo.FromPtr(lease.Spec.RenewTime).Time
	for _, write := range lease.ManagedFields {
		probe.Renewed = lo.Latest(probe.Renewed, lo.FromPtr(write.Time).Time)
	}
	return nil
}

func (c *Controller) lookUp(ctx context.Context, m *rules.Machine) (rules.Reason, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch server, err := c.Servers.Get(ctx, m.UUID, m.Claim); {
	case upcloud.IsNotFound(err):
		return rules.ServerVanished, nil
	case errors.Is(err, instance.ErrForeign):
		return "", nil
	default:
		return rules.FaultOf(server.State), err
	}
}

// credits reads the account's balance. It may always be unknown, as not every token can read the account. That is safe,
// because an empty balance stops every server, and package rules parks servers that stop in large numbers.
func (c *Controller) credits(ctx context.Context) rules.Credits {
	ctx, cancel := context.WithTimeout(ctx, freshList)
	defer cancel()
	account, err := c.Client.GetAccount(ctx)
	switch {
	case err != nil:
		return rules.CreditsUnknown
	case account.OutOfCredits():
		return rules.CreditsOut
	default:
		return rules.CreditsLeft
	}
}
