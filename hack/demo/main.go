// Command demo shows the controller scaling a local cluster up and down on a simulated UpCloud account.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/hack/demo/rehearsal"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

func main() {
	keep := flag.Bool("keep", false, "leave the cluster up afterwards, until Ctrl-C")
	port := flag.Int("control", 0, "pass the arguments to the demo that takes commands on this loopback port")
	flag.Parse()
	if *port != 0 {
		os.Exit(control(*port, flag.Args()))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()
	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "\nInterrupted. Everything has been stopped and removed.")
		os.Exit(130)
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
}

// control passes a command to the demo that is running in another terminal, and returns the exit code.
func control(port int, args []string) int {
	answer, err := rehearsal.Control(context.Background(), port, args...)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	fmt.Println(answer)
	return 0
}

func run(ctx context.Context, keep bool) error {
	fmt.Println("Starting a local cluster and installing the charts. UpCloud is simulated; nothing is billed.")
	bed, err := cluster.StartBed(ctx, cluster.BedOptions{
		ClusterName: "demo",
		Namespace:   rehearsal.Namespace,
		Account:     simulator.Config{Delays: simulator.RealDelays().Scaled(0.05)},
		Set:         rehearsal.ChartValues(),
	})
	if err != nil {
		return err
	}
	err = (&story{bed: bed, began: time.Now()}).tell(ctx)
	if err == nil {
		err = tryReadmeClass(ctx, bed)
	}
	if err == nil && keep {
		err = linger(ctx, bed)
	}
	if err != nil && ctx.Err() == nil {
		bed.StopKeepingLogs()
		return fmt.Errorf("%w\n\n%s\nThe whole logs are in %s", err, bed.Logs(10), bed.Dir)
	}
	return errors.Join(err, bed.Stop())
}

// tryReadmeClass sets up the rehearsal cluster, and shows what check says of the README's class there.
func tryReadmeClass(ctx context.Context, bed *cluster.Bed) error {
	fmt.Println("\nSetting up a UKS cluster with node groups, and the README's class and pool.")
	if err := clearStory(ctx, bed); err != nil {
		return err
	}
	if err := rehearsal.Prepare(ctx, bed); err != nil {
		return err
	}
	fmt.Print("Pods get nodes that join it, with their public address closed. `controller check` then says:\n\n")
	report, err := rehearsal.TryReadmeClass(ctx, bed)
	fmt.Print(report)
	return err
}

// linger blocks until ctx ends, because the simulator and the nodes run in this process.
func linger(ctx context.Context, bed *cluster.Bed) error {
	port, err := rehearsal.ServeControls(ctx, bed)
	if err != nil {
		return err
	}
	shell, err := shellSetup(ctx, bed, port)
	if err != nil {
		return err
	}
	fmt.Printf(`
The cluster stays up until Ctrl-C. Paste this into another terminal:

%s
Then try these. docs/get-started/try.md has more.

  controller estimate
  controller import | kubectl create -f -
  kubectl scale deployment web --replicas 10
  controller cost

To make something go wrong:

%s
The logs are in %s.
`, shell, rehearsal.Usage(), bed.Dir)
	if rehearsal.StopOnUninstall(ctx, bed) {
		fmt.Println("\nThe chart was uninstalled, so the controller has stopped. The cluster stays up until Ctrl-C.")
	}
	<-ctx.Done()
	return nil
}

// clearStory removes the story's objects, whose fields kubectl would otherwise merge into a manifest of the same name.
func clearStory(ctx context.Context, bed *cluster.Bed) error {
	if err := bed.Delete(ctx, manifests); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, stepTimeout, true, func(ctx context.Context) (bool, error) {
		classes := &v1alpha1.UpCloudNodeClassList{}
		err := bed.Client.List(ctx, classes)
		return len(classes.Items) == 0, err
	})
}
