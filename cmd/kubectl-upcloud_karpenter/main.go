// Command kubectl-upcloud_karpenter has the controller's subcommands, as the plugin "kubectl upcloud-karpenter". It
// never runs the controller itself.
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
	code := cli.Program{Path: os.Args[0], SubcommandsOnly: true}.Run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}
