package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/process"
)

// Controller is one replica of the controller binary. Its ports and its log last across restarts.
type Controller struct {
	bed  *Bed
	name string
	env  map[string]string
	// Nothing listens on closedPort.
	metricsPort, healthPort, closedPort int

	current atomic.Pointer[incarnation]
}

type incarnation struct {
	*process.Process
	env            []string
	refreshVolumes func(context.Context) error
}

// StartController starts one more replica and waits until it is ready, which does not mean that it leads.
// env overrides its variables.
func (b *Bed) StartController(ctx context.Context, env map[string]string) (*Controller, error) {
	c, err := b.LaunchController(ctx, env)
	if err != nil {
		return nil, err
	}
	return c, c.awaitReady(ctx)
}

// LaunchController is StartController without the wait, for a start-up that should fail.
func (b *Bed) LaunchController(ctx context.Context, env map[string]string) (*Controller, error) {
	ports, err := b.ports.Reserve(3)
	if err != nil {
		return nil, err
	}
	c := &Controller{
		bed: b, name: fmt.Sprintf("controller-%d", ports[0]), env: env,
		metricsPort: ports[0], healthPort: ports[1], closedPort: ports[2],
	}
	if err := c.launch(ctx); err != nil {
		return nil, err
	}
	b.onStop(c.Kill)
	b.repeat(c.name, time.Second, func(ctx context.Context) error {
		if current := c.current.Load(); current.Running() {
			return current.refreshVolumes(ctx)
		}
		return nil
	})
	b.controllersMu.Lock()
	defer b.controllersMu.Unlock()
	b.controllers = append(b.controllers, c)
	return c, nil
}

// launch runs the binary as the kubelet would run a pod of the Deployment as it is now.
func (c *Controller) launch(ctx context.Context) error {
	b := c.bed
	var deployment appsv1.Deployment
	if err := b.Client.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: Release}, &deployment); err != nil {
		return err
	}
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: b.Namespace, Name: c.name}, Spec: deployment.Spec.Template.Spec}
	env, err := b.environment(ctx, pod)
	if err != nil {
		return err
	}
	next := &incarnation{}
	if next.refreshVolumes, err = b.mountSecrets(ctx, pod, env); err != nil {
		return err
	}
	config, err := b.ServiceAccountConfig(ctx, b.Namespace, pod.Spec.ServiceAccountName)
	if err != nil {
		return err
	}
	env["KUBECONFIG"] = b.path(c.name + ".kubeconfig")
	if err := writeKubeconfig(env["KUBECONFIG"], config, b.Namespace); err != nil {
		return err
	}
	env["HOME"] = b.Dir
	env["METRICS_PORT"], env["HEALTH_PROBE_PORT"] = strconv.Itoa(c.metricsPort), strconv.Itoa(c.healthPort)
	env["UPCLOUD_DEBUG_API_BASE_URL"] = b.Simulator.URL()
	// Go sends nothing for loopback through a proxy, so this stops only a request that would leave the machine.
	env["HTTPS_PROXY"] = fmt.Sprintf("http://127.0.0.1:%d", c.closedPort)
	env["HTTP_PROXY"] = env["HTTPS_PROXY"]
	maps.Copy(env, b.options.Env)
	maps.Copy(env, c.env)
	for name, value := range env {
		next.env = append(next.env, name+"="+value)
	}
	next.Process, err = process.Start(process.Spec{Path: b.options.Binary, Args: pod.Spec.Containers[0].Args, Env: next.env, Log: c.logPath()})
	if err != nil {
		return err
	}
	c.current.Store(next)
	return nil
}

func (c *Controller) awaitReady(ctx context.Context) error {
	return c.current.Load().Await(ctx, func(ctx context.Context) error {
		_, err := get(ctx, c.healthPort, "/readyz")
		return err
	})
}

// Terminate sends SIGTERM and waits for the 30s that a pod is given. Any exit code but zero is an error.
func (c *Controller) Terminate(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, corev1.DefaultTerminationGracePeriodSeconds*time.Second)
	defer cancel()
	return c.current.Load().Terminate(ctx)
}

// Kill is kill -9. The lease then takes 15s to expire, unless DISABLE_LEADER_ELECTION is true.
func (c *Controller) Kill() { c.current.Load().Kill() }

// Restart terminates the controller if it is running, starts it again and waits until it is ready.
func (c *Controller) Restart(ctx context.Context) error {
	if c.Running() {
		if err := c.Terminate(ctx); err != nil {
			return err
		}
	}
	if err := c.launch(ctx); err != nil {
		return err
	}
	return c.awaitReady(ctx)
}

// Running reports whether the process is alive. Nothing restarts it by itself.
func (c *Controller) Running() bool { return c.current.Load().Running() }

// PID is the ID of the latest process.
func (c *Controller) PID() int { return c.current.Load().PID() }

// ExitCode waits for the process to exit.
func (c *Controller) ExitCode(ctx context.Context) (int, error) {
	return c.current.Load().ExitCode(ctx)
}

// Exec runs the binary with the controller's environment, as kubectl exec would, and returns both output streams.
func (c *Controller) Exec(ctx context.Context, args ...string) (stdout, stderr string, err error) {
	cmd := exec.CommandContext(ctx, c.bed.options.Binary, args...)
	cmd.Env = c.current.Load().env
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = cmd.Run()
	return out.String(), errOut.String(), err
}

func (c *Controller) logPath() string { return c.bed.path(c.name + ".log") }

func get(ctx context.Context, port int, path string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = errors.Join(fmt.Errorf("%s answered %s: %s", path, response.Status, body), err)
	}
	return body, err
}
