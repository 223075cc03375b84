package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// LabelKubeletAlive marks the Nodes that KWOK plays the kubelet of. A test may put it on a Node of its own making.
const LabelKubeletAlive = "simulated.test/kubelet-alive"

// Nodes registers started servers as Nodes, once each, and keeps each kubelet alive while its server is started.
type Nodes struct {
	cluster *Cluster
	sim     *simulator.Simulator

	mu          sync.Mutex
	filter      func(simulator.Server) bool
	timing      joinTiming
	driverDelay time.Duration
	blocked     bool
	together    bool
	plugin      *DevicePlugin
	// machines holds every server seen, by UUID, and joined the registered ones, by node name.
	machines map[string]*machine
	joined   map[string]*machine
	// groupFlags holds the kubelet's flags for each server of a node group, by UUID.
	groupFlags map[string]string
}

type machine struct {
	uuid     string
	nodeName string // Empty until it has registered.
	gpus     int
	boots    int
	bootedAt time.Time
	started  bool
	killed   bool
	// lateness is the part of the join spread that this server waits, from 0 to 1.
	lateness     float64
	registeredAt time.Time
	hasDriver    bool
	// alive and bootID are what the Node was last told.
	alive  bool
	bootID string
}

func newNodes(c *Cluster, sim *simulator.Simulator) *Nodes {
	return &Nodes{
		cluster: c, sim: sim, machines: map[string]*machine{}, joined: map[string]*machine{}, groupFlags: map[string]string{},
		filter: func(server simulator.Server) bool { return server.Labels["karpenter.sh/managed-by"] == c.Name },
	}
}

// SetFilter chooses which servers join from now on, instead of those labelled with the cluster's name.
func (n *Nodes) SetFilter(joins func(simulator.Server) bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.filter = joins
}

// BlockJoining keeps servers from registering, or lets those that were waiting do so.
func (n *Nodes) BlockJoining(blocked bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.blocked = blocked
}

// JoinTogether keeps servers from registering while any has not started, so that all their Nodes exist before one is ready.
func (n *Nodes) JoinTogether(together bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.together = together
}

// KillKubelet ends a node's kubelet and leaves its server running. It stays dead until StartKubelet or a reboot.
func (n *Nodes) KillKubelet(ctx context.Context, nodeName string) error {
	return n.setKilled(ctx, nodeName, true)
}

// StartKubelet undoes KillKubelet.
func (n *Nodes) StartKubelet(ctx context.Context, nodeName string) error {
	return n.setKilled(ctx, nodeName, false)
}

// RestartKubelet has a kubelet register again, which makes a new Node if its own was deleted.
func (n *Nodes) RestartKubelet(nodeName string) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, ok := n.joined[nodeName]
	if !ok {
		return fmt.Errorf("no server has joined as %q", nodeName)
	}
	delete(n.joined, nodeName)
	m.nodeName, m.killed, m.alive, m.hasDriver = "", false, false, false
	return nil
}

func (n *Nodes) setKilled(ctx context.Context, nodeName string, killed bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, ok := n.joined[nodeName]
	if !ok {
		return fmt.Errorf("no server has joined as %q", nodeName)
	}
	m.killed = killed
	return n.report(ctx, m)
}

// serverOf returns the UUID of the server that joined under this name, even if it has gone.
func (n *Nodes) serverOf(nodeName string) (string, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if m, ok := n.joined[nodeName]; ok {
		return m.uuid, true
	}
	return "", false
}

func (n *Nodes) sync(ctx context.Context) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, m := range n.machines {
		m.started = false
	}
	var errs []error
	servers := n.sim.Servers()
	blocked := n.blocked || (n.together && slices.ContainsFunc(servers, func(s simulator.Server) bool { return s.State != simulator.StateStarted }))
	for _, server := range servers {
		m := n.observe(server)
		flags, inGroup := n.groupFlags[server.UUID]
		if m.nodeName != "" || !m.started || blocked || !n.timing.due(m) || (!inGroup && !n.filter(server)) {
			continue
		}
		if inGroup {
			server.UserData = flags
		} else if endpoint := apiServerIn(server.UserData); endpoint != "" && !n.sim.ReachesAPIServer(server.UUID, endpoint) {
			continue
		}
		name, err := n.cluster.register(ctx, server, n.plugin == nil)
		if err != nil {
			errs = append(errs, fmt.Errorf("registering %s, %w", server.Hostname, err))
			continue
		}
		m.nodeName, n.joined[name] = name, m
		m.registeredAt = time.Now()
		n.timing.lastJoin = m.registeredAt
	}
	for _, m := range n.joined {
		errs = append(errs, n.publishDriver(ctx, m), n.report(ctx, m), n.reportGPUs(ctx, m))
	}
	return errors.Join(errs...)
}

func (n *Nodes) observe(server simulator.Server) *machine {
	m, ok := n.machines[server.UUID]
	if !ok {
		m = &machine{uuid: server.UUID, lateness: n.timing.drawLateness()}
		n.machines[server.UUID] = m
	}
	m.started, m.gpus = server.State == simulator.StateStarted, server.GPUs
	if m.started && (m.bootedAt.IsZero() || m.boots != server.Boots) {
		m.boots, m.bootedAt, m.killed = server.Boots, time.Now(), false
	}
	return m
}

// report sets or removes the label that makes KWOK simulate the Node's kubelet, and updates the Node's boot ID.
func (n *Nodes) report(ctx context.Context, m *machine) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.nodeName}}
	alive := m.started && !m.killed
	if id := bootID(m.uuid, m.boots); alive && id != m.bootID {
		patch := mergePatch(`{"status":{"nodeInfo":{"bootID":%q}}}`, id)
		if err := n.cluster.Client.Status().Patch(ctx, node, patch); client.IgnoreNotFound(err) != nil {
			return err
		}
		m.bootID = id
	}
	if alive == m.alive {
		return nil
	}
	value := "null"
	if alive {
		value = `"true"`
	}
	patch := mergePatch(`{"metadata":{"labels":{%q:%s}}}`, LabelKubeletAlive, value)
	if err := n.cluster.Client.Patch(ctx, node, patch); client.IgnoreNotFound(err) != nil {
		return err
	}
	m.alive = alive
	return nil
}

func mergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
