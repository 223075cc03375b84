package bootstrap_test

import (
	"context"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("The join reads the cgroup driver from containerd's version 2 file", func(ctx context.Context, version, faithful string) {
	// As in the real releases, only one subcommand is sure to show the file's settings.
	const script = `version=$1 faithful=$2
containerd() {
  if [[ $1 == --version ]]; then echo "containerd github.com/containerd/containerd/v2 v$version"; return; fi
  echo "default_runtime_name = 'runc'"
  echo "[plugins.cri.containerd.runtimes.runc.options]"
  if [[ $2 == "$faithful" ]]; then echo "SystemdCgroup = true"; fi
}
. scripts/containerd.sh
read_containerd_settings
cgroup_driver`
	Expect(exec.CommandContext(ctx, "bash", "-c", script, "bash", version, faithful).Output()).To(BeEquivalentTo("systemd\n"))
},
	Entry(nil, "1.7.24", "dump"), Entry(nil, "2.0.0", "migrate"), Entry(nil, "2.0.5", "migrate"), Entry(nil, "2.3.5", "dump"),
)
