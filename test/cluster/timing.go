package cluster

import (
	"context"
	"math"
	"math/rand/v2"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Never is a delay that does not end.
const Never = time.Duration(math.MaxInt64)

// joinTiming decides when a started server registers. With the zero value, each does so at once.
type joinTiming struct {
	delay, spread, interval time.Duration
	random                  *rand.Rand
	lastJoin                time.Time
}

// SetJoinDelay sets the time from a server's start to its registration. The default is none.
func (n *Nodes) SetJoinDelay(delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.timing.delay = delay
}

// SetJoinSpread makes each server that is created from now on wait up to spread longer, so that they join in a random order.
func (n *Nodes) SetJoinSpread(spread time.Duration, seed int64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.timing.spread, n.timing.random = spread, rand.New(rand.NewPCG(uint64(seed), 0))
}

// SetJoinInterval sets the least time between two registrations. Of the servers that wait, the oldest goes first.
// The next server does not wait for those that registered before the interval was first set.
func (n *Nodes) SetJoinInterval(interval time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.timing.interval == 0 {
		n.timing.lastJoin = time.Time{}
	}
	n.timing.interval = interval
}

// SetDriverDelay sets the time from a Node's registration until the CSI driver has published its volume limit, which may be Never.
// It also applies to the Nodes that still wait. The default is none.
func (n *Nodes) SetDriverDelay(delay time.Duration) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.driverDelay = delay
}

func (t *joinTiming) drawLateness() float64 {
	if t.random == nil {
		return 0
	}
	return t.random.Float64()
}

func (t *joinTiming) due(m *machine) bool {
	late := time.Duration(m.lateness * float64(t.spread))
	return time.Since(m.bootedAt)-late >= t.delay && time.Since(t.lastJoin) >= t.interval
}

// publishDriver adds the driver to the empty CSINode that the kubelet made. On a real node the driver's topology label comes
// only now too. Here it is there from the start, so that a bound claim may land early, as one that waits for its first pod would.
func (n *Nodes) publishDriver(ctx context.Context, m *machine) error {
	if m.hasDriver || !m.started || m.killed || time.Since(m.registeredAt) < n.driverDelay {
		return nil
	}
	patch := mergePatch(`{"spec":{"drivers":[{"name":%q,"nodeID":%q,"topologyKeys":[%q],"allocatable":{"count":%d}}]}}`,
		csiDriver, m.nodeName, csiTopologyKey, csiVolumeLimit)
	err := client.IgnoreNotFound(n.cluster.Client.Patch(ctx, &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: m.nodeName}}, patch))
	m.hasDriver = err == nil
	return err
}
