package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster/programs"
)

// shellSetup returns the lines that point a shell at the demo. The token and the simulator's address share a line, so
// that a partial paste cannot set only the token, which would then be sent to the real UpCloud API.
func shellSetup(ctx context.Context, bed *cluster.Bed, port int) (string, error) {
	kubectl, kubectlErr := programs.Find(ctx, "kubectl")
	helm, helmErr := programs.Find(ctx, "helm")
	controller, controllerErr := programs.Controller(ctx)
	demo, demoErr := os.Executable()
	bin := filepath.Join(bed.Dir, "bin")
	if err := errors.Join(kubectlErr, helmErr, controllerErr, demoErr, os.Mkdir(bin, 0o700)); err != nil {
		return "", err
	}
	if err := errors.Join(
		os.Symlink(kubectl, filepath.Join(bin, "kubectl")),
		os.Symlink(helm, filepath.Join(bin, "helm")),
		os.Symlink(controller, filepath.Join(bin, "controller")),
		os.WriteFile(filepath.Join(bin, "demo"), fmt.Appendf(nil, "#!/bin/sh\nexec %s -control=%d -- \"$@\"\n", quote(demo), port), 0o700),
	); err != nil {
		return "", err
	}
	return fmt.Sprintf(`  export KUBECONFIG=%s
  export UPCLOUD_DEBUG_API_BASE_URL=%s UPCLOUD_TOKEN=%s
  export PATH=%s:"$PATH"
  unset UPCLOUD_USERNAME UPCLOUD_PASSWORD UPCLOUD_CREDENTIALS_DIR HELM_KUBEAPISERVER HELM_KUBECONTEXT
`, quote(bed.Kubeconfig), bed.Simulator.URL(), bed.Simulator.Token(), quote(bin)), nil
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
