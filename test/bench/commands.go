package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

// The cluster on which each subcommand should answer within commandLimit.
const (
	commandNodes, commandWorkloads, commandReplicas = 120, 150, 20
	commandLimit                                    = 5 * time.Second
	commandClass                                    = ubuntu + `, usePaidHour: true, packing: {split: true}, ` +
		`bootstrap: {kubeadm: {endpoint: "https://172.16.0.2:6443"}}, kubelet: {clusterDNS: [10.96.0.10]}`
)

func measureCommands(ctx context.Context) ([]row, error) {
	return withRig(ctx, cluster.BedOptions{SyncInterval: 2 * time.Second, Set: []string{"bootstrap.kubeadm.enabled=true"}},
		func(r rig) ([]row, error) {
			if err := r.fillForCommands(ctx); err != nil {
				return nil, err
			}
			nodes := &corev1.NodeList{}
			if err := r.Client.List(ctx, nodes, client.HasLabels{"karpenter.sh/nodepool"}); err != nil {
				return nil, err
			}
			// The commands would otherwise share two cores with it.
			if err := r.Controller.Terminate(ctx); err != nil {
				return nil, err
			}
			const class = "{apiVersion: karpenter.k8s.upcloud/v1alpha1, kind: UpCloudNodeClass, metadata: {name: shop}, spec: {%s, %s}}"
			rolls, keeps := filepath.Join(r.Dir, "rolls.yaml"), filepath.Join(r.Dir, "keeps.yaml")
			if err := errors.Join(
				os.WriteFile(rolls, fmt.Appendf(nil, "---\n"+class, commandClass, "timeZone: Europe/Helsinki"), 0o600),
				os.WriteFile(keeps, fmt.Appendf(nil, "---\n"+class, commandClass, "labels: {team: shop}"), 0o600)); err != nil {
				return nil, err
			}
			var rows []row
			for _, args := range [][]string{
				{"diff", "-f", rolls}, {"diff", "-f", keeps}, {"cost", "--by-label", "team"}, {"cost", "-o", "html"}, {"estimate"},
				{"why", "deployment/large", "-n", "default"}, {"why", "nodepool/shop"}, {"why", "node/" + nodes.Items[0].Name}, {"check"},
			} {
				took, err := r.timeCommand(ctx, args)
				if err != nil {
					return rows, err
				}
				what := fmt.Sprintf("%s, %d nodes", strings.ReplaceAll(strings.Join(args, " "), r.Dir+"/", ""), len(nodes.Items))
				rows = append(rows, row{what, took.Round(100 * time.Millisecond).String(), commandLimit.String() + " at most",
					took <= commandLimit})
			}
			// withRig takes a stopped controller for one that crashed.
			return rows, r.Controller.Restart(ctx)
		})
}

// timeCommand returns the median of three runs, as on a laptop.
func (r rig) timeCommand(ctx context.Context, args []string) (time.Duration, error) {
	binary, err := programs.Controller(ctx)
	if err != nil {
		return 0, err
	}
	var times []time.Duration
	for range 3 {
		began := time.Now()
		var stderr strings.Builder
		command := exec.CommandContext(ctx, binary, args...)
		command.Stderr, command.Env = &stderr, []string{
			"KUBECONFIG=" + r.Kubeconfig, "UPCLOUD_TOKEN=" + r.Simulator.Token(), "UPCLOUD_DEBUG_API_BASE_URL=" + r.Simulator.URL(),
		}
		stdout, err := command.Output()
		// diff and check have an answer with the exit code 1 too.
		if exit, exited := errors.AsType[*exec.ExitError](err); len(stdout) == 0 || (err != nil && (!exited || exit.ExitCode() != 1)) {
			return 0, fmt.Errorf("%s gave no answer: %w: %s", args[0], err, &stderr)
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	return times[1], nil
}

// fillForCommands runs Deployments of mixed sizes in ten namespaces. A third have an autoscaler of each kind, and one cannot run.
func (r rig) fillForCommands(ctx context.Context) error {
	const families = "{key: karpenter.k8s.upcloud/instance-family, operator: In, values: [cloudnative]}, " +
		"{key: karpenter.k8s.upcloud/instance-cpu, operator: In, values: ['6', '8']}"
	if err := errors.Join(r.addClass(ctx, "shop", commandClass), r.addPool(ctx, "shop", families, "consolidateAfter: 0s"),
		r.Apply(ctx, cluster.VerticalPodAutoscalerCRD)); err != nil {
		return err
	}
	const deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[1]s, namespace: %[2]s}, spec: {replicas: %[3]d, " +
		"selector: {matchLabels: {app: %[1]s}}, template: {metadata: {labels: {app: %[1]s}}, " +
		"spec: {nodeSelector: {karpenter.sh/nodepool: shop}, " +
		"containers: [{name: app, image: pause, resources: {requests: {cpu: %[4]dm, memory: %[5]dMi}}}]}}}}"
	random := rand.New(rand.NewPCG(1, 2))
	manifests := []string{fmt.Sprintf(deployment, "large", "default", 1, 1_000_000, 1)}
	for i := range commandWorkloads {
		name, namespace := fmt.Sprint("app-", i), fmt.Sprint("shop-", i%10)
		cpu, memory := 50*(1+random.IntN(11)), 128*(1+random.IntN(8))
		manifests = append(manifests, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: team-%d}}}",
			namespace, i%5),
			fmt.Sprintf(deployment, name, namespace, commandReplicas, cpu, memory))
		switch i % 3 {
		case 0:
			manifests = append(manifests, cluster.VerticalPodAutoscaler(namespace, name,
				fmt.Sprintf("cpu: %dm, memory: %dMi", cpu/2, memory*3/4)))
		case 1:
			manifests = append(manifests, fmt.Sprintf("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, "+
				"metadata: {name: %s, namespace: %s}, "+
				"spec: {minReplicas: 5, maxReplicas: 30, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}}}", name,
				namespace))
		}
	}
	for _, manifest := range manifests {
		if err := await(ctx, "a manifest to be accepted", time.Minute,
			func() (bool, error) { return true, r.Apply(ctx, manifest) }); err != nil {
			return err
		}
	}
	return await(ctx, fmt.Sprint("the pods to run on about ", commandNodes, " nodes"), time.Hour, func() (bool, error) {
		pods := &corev1.PodList{}
		err := r.Client.List(ctx, pods, client.MatchingFields{"status.phase": "Running"})
		return len(pods.Items) >= commandWorkloads*commandReplicas, errors.Join(err, sleep(ctx, 10*time.Second))
	})
}
