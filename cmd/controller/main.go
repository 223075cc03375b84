// Command controller runs Karpenter with the UpCloud cloud provider.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	code := cli.Program{Path: os.Args[0]}.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
