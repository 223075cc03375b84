package cluster

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/informers"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/process"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// DefaultName is the name of a cluster whose options give none.
const DefaultName = "test"

// NodeGracePeriod is how long after its last heartbeat a Node turns NotReady. It allows five missed heartbeats.
const NodeGracePeriod = 20 * time.Second

//go:embed stages.yaml
var stages []byte

// Cluster is a whole control plane, whose nodes are a simulator's servers.
type Cluster struct {
	*APIServer
	Name    string
	Nodes   *Nodes
	Volumes *Volumes

	log *slog.Logger
}

// Start starts a cluster with our CRDs. Servers labelled karpenter.sh/managed-by=name join it.
func Start(ctx context.Context, sim *simulator.Simulator, name string) (*Cluster, error) {
	return start(ctx, sim, setup{name: name, grace: NodeGracePeriod, installCRDs: (*APIServer).InstallCRDs})
}

type setup struct {
	name              string
	grace             time.Duration
	syncInterval      time.Duration
	schedulerProfiles json.RawMessage
	apiServerFlags    []string
	installCRDs       func(*APIServer, context.Context) error
}

// start installs the CRDs before the controller manager, whose garbage collector looks for new kinds only every 30s.
func start(ctx context.Context, sim *simulator.Simulator, s setup) (*Cluster, error) {
	api, err := startAPIServer(ctx, s.apiServerFlags...)
	if err != nil {
		return nil, err
	}
	c := &Cluster{APIServer: api, Name: s.name}
	if err = s.installCRDs(api, ctx); err == nil {
		err = c.startControllers(ctx, s)
	}
	if err == nil {
		err = c.startSimulation(ctx, sim, cmp.Or(s.syncInterval, 200*time.Millisecond))
	}
	if err != nil {
		return nil, errors.Join(err, c.Stop())
	}
	return c, nil
}

func (c *Cluster) startControllers(ctx context.Context, s setup) error {
	manager, err := c.run(ctx, "kube-controller-manager",
		"--kubeconfig="+c.Kubeconfig, "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=300",
		"--controllers=*,bootstrapsigner,tokencleaner,-horizontalpodautoscaling,-resourcequota,-endpoint,-endpointslicemirroring,-ttl",
		"--root-ca-file=ca.crt", "--service-account-private-key-file=tokens.key",
		"--cluster-signing-cert-file=ca.crt", "--cluster-signing-key-file=ca.key",
		"--node-monitor-period="+min(s.grace/10, 5*time.Second).String(), "--node-monitor-grace-period="+s.grace.String(),
		"--pvclaimbinder-sync-period=2s", "--feature-gates=WatchListClient=false", "--flex-volume-plugin-dir="+c.path("flex"),
	)
	if err != nil {
		return err
	}
	scheduler, err := c.startScheduler(ctx, s.schedulerProfiles)
	if err != nil {
		return err
	}
	if err := os.WriteFile(c.path("stages.yaml"), stages, 0o600); err != nil {
		return err
	}
	// KWOK renews a lease four times in its duration.
	kwok, err := c.run(ctx, "kwok", "--kubeconfig="+c.Kubeconfig, "--config="+c.path("stages.yaml"), "--v=WARN",
		"--manage-nodes-with-label-selector="+LabelKubeletAlive, fmt.Sprint("--node-lease-duration-seconds=", int(s.grace.Seconds())*4/5))
	if err != nil {
		return err
	}
	if err := manager.Await(ctx, func(ctx context.Context) error {
		return errors.Join(
			c.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: "default"}, &corev1.ServiceAccount{}),
			c.Client.Get(ctx, client.ObjectKey{Namespace: metav1.NamespacePublic, Name: "kube-root-ca.crt"}, &corev1.ConfigMap{}),
		)
	}); err != nil {
		return err
	}
	if !scheduler.Running() || !kwok.Running() {
		return fmt.Errorf("kube-scheduler or KWOK exited\n%s", c.Logs(15))
	}
	return nil
}

func (c *Cluster) startScheduler(ctx context.Context, profiles json.RawMessage) (*process.Process, error) {
	config := fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 200, burst: 300}
leaderElection: {leaderElect: false}
profiles: %s
`, c.Kubeconfig, profiles)
	if err := os.WriteFile(c.path("scheduler.yaml"), config, 0o600); err != nil {
		return nil, err
	}
	return c.run(ctx, "kube-scheduler", "--config="+c.path("scheduler.yaml"), "--secure-port=0")
}

func (c *Cluster) startSimulation(ctx context.Context, sim *simulator.Simulator, tick time.Duration) error {
	log, err := os.Create(c.path("simulation.log"))
	if err != nil {
		return err
	}
	c.onStop(func() { log.Close() })
	c.log = slog.New(slog.NewTextHandler(log, nil))

	factory := informers.NewSharedInformerFactory(c.Clientset, 0)
	c.Nodes = newNodes(c, sim)
	c.Volumes = newVolumes(c, sim, factory)
	stop := make(chan struct{})
	factory.Start(stop)
	c.onStop(func() { close(stop) })
	factory.WaitForCacheSync(ctx.Done())
	if err := c.Volumes.installDriver(ctx); err != nil {
		return err
	}
	c.repeat("nodes", tick, c.Nodes.sync)
	c.repeat("attacher", tick, c.Volumes.syncAttachments)
	c.repeat("mounts", tick, c.Volumes.syncMounts)
	return nil
}

// repeat runs step until the cluster stops. It logs an error once for as long as it lasts.
func (c *Cluster) repeat(name string, interval time.Duration, step func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	c.onStop(func() { cancel(); <-done })
	go func() {
		defer close(done)
		var last string
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			err := step(ctx)
			if err != nil && ctx.Err() == nil && err.Error() != last {
				c.log.Error(name, "error", err)
			}
			last = fmt.Sprint(err)
		}, interval)
	}()
}
