//go:build join

package join

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	"sigs.k8s.io/yaml"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

// The templates that hack/join-image.sh builds.
const (
	images = "../../.cache/join-image"
	// bareDebian has cloud-init, and no curl, containerd, iptables or nftables.
	bareDebian = "bare"
	// debianWithContainerd has Debian's containerd, with the cgroupfs driver and no CNI plugins.
	debianWithContainerd = "containerd"
)

// machine is a simulated server that really boots and reboots, in namespaces that end with the spec.
type machine struct {
	work    string
	nics    []simulator.Interface
	cgroups []string
	// init is the current boot's systemd.
	init atomic.Pointer[os.Process]
	// boots counts from 1.
	boots atomic.Int32
}

// boot starts the server from a template that has the extra files, all executable.
func boot(server *simulator.Server, template string, extra map[string]string) *machine {
	GinkgoHelper()
	m := &machine{
		work:    GinkgoT().TempDir(),
		nics:    server.Interfaces,
		cgroups: makeCgroups(fmt.Sprintf("karpenter-join-%d-%s", os.Getpid(), server.UUID)),
	}
	files := templateFiles()
	files["/var/lib/cloud/seed/nocloud/user-data"] = strings.ReplaceAll(server.UserData, metadataAddress, metadataStandIn)
	files["/var/lib/cloud/seed/nocloud/meta-data"] = metadataOf(server)
	maps.Copy(files, extra)
	for path, content := range files {
		Expect(os.MkdirAll(filepath.Dir(m.work+"/files"+path), 0o755)).To(Succeed())
		Expect(os.WriteFile(m.work+"/files"+path, []byte(content), 0o755)).To(Succeed())
	}
	Expect(os.WriteFile(m.work+"/network.sh", []byte(networkScript(m.nics)), 0o600)).To(Succeed())
	run("bash", "testdata/disk.sh", must(filepath.Abs(filepath.Join(images, template))), m.work)
	DeferCleanup(func() { run("umount", "--recursive", "--lazy", m.work+"/disk") })

	off, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer GinkgoRecover()
		defer close(stopped)
		for m.runOnce(off) {
		}
	}()
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(m.log(), m.shell("systemctl list-jobs; journalctl -n 60 --no-pager | cut -c-400"))
		}
		close(off)
		<-stopped
	})
	return m
}

// templateFiles returns what every template has, by path.
func templateFiles() map[string]string {
	GinkgoHelper()
	files := map[string]string{}
	Expect(yaml.Unmarshal(must(os.ReadFile("testdata/image.yaml")), &files)).To(Succeed())
	return files
}

// runOnce runs the machine until it is turned off, or until it ends by itself and so is to boot again.
func (m *machine) runOnce(off <-chan struct{}) bool {
	var enter strings.Builder
	for _, group := range m.cgroups {
		fmt.Fprintf(&enter, "echo 0 >'%s/cgroup.procs'\n", group)
	}
	init := exec.Command("bash", "-ec", enter.String()+`exec unshare --cgroup --mount bash testdata/boot.sh "$0"`, m.work) //nolint:noctx // ended below
	init.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC, Setsid: true, Pdeathsig: syscall.SIGKILL,
	}
	init.Stdout, init.Stderr = GinkgoWriter, GinkgoWriter
	Expect(init.Start()).To(Succeed())
	defer init.Process.Kill() //nolint:errcheck // it has usually ended
	m.init.Store(init.Process)
	m.boots.Add(1)
	plugIn(m.nics, strconv.Itoa(init.Process.Pid))
	ended := make(chan error)
	go func() { ended <- init.Wait() }()
	select {
	case <-off:
		Expect(init.Process.Kill()).To(Succeed())
		Expect(<-ended).To(MatchError(ContainSubstring("killed")))
		return false
	case err := <-ended:
		// In a PID namespace a reboot ends PID 1 with a signal, or systemd just exits.
		if exit, failed := errors.AsType[*exec.ExitError](err); failed {
			Expect(exit.Exited()).To(BeFalse(), "the machine did not boot: %v", err)
		}
		return true
	}
}

// cutPower ends the current boot at once. The machine then boots again.
func (m *machine) cutPower() { Expect(m.init.Load().Kill()).To(Succeed()) }

// shell runs a command on the machine and returns its output, whatever its status. Between two boots it returns "".
func (m *machine) shell(command string) string {
	pid := strconv.Itoa(m.init.Load().Pid)
	// Until systemd runs, the process still has the host's files.
	if name, _ := os.ReadFile("/proc/" + pid + "/comm"); string(name) != "systemd\n" {
		return ""
	}
	output, _ := exec.Command("nsenter", "--target", pid, "--all", "env", "-i", "PATH=/usr/local/bin:/usr/sbin:/usr/bin", "sh", "-c", command).CombinedOutput() //nolint:noctx // the test's own commands
	return string(output)
}

// read returns a file on the machine's disk, or "".
func (m *machine) read(path string) string {
	content, _ := os.ReadFile(m.work + "/disk/root" + path)
	return string(content)
}

func (m *machine) log() string { return m.read("/var/log/cloud-init-output.log") }

// awaitJoin returns the log once the join has ended, for better or worse.
func (m *machine) awaitJoin() string {
	GinkgoHelper()
	Eventually(m.log).Should(MatchRegexp("karpenter: join (finished|FAILED)"))
	return m.log()
}

// reboot runs a command that reboots, and returns once nothing is left to start in the next boot.
func (m *machine) reboot(command string) {
	GinkgoHelper()
	before := m.boots.Load()
	m.shell(command)
	Eventually(m.boots.Load).Should(Equal(before + 1))
	Eventually(m.shell).WithArguments("systemctl is-system-running").Should(MatchRegexp("^(running|degraded)"))
}

// metadataOf has the keys that cloud-init's UpCloud data source keeps from the metadata service.
func metadataOf(server *simulator.Server) string {
	text := fmt.Sprintf("instance-id: %s\nlocal-hostname: %s\nnetwork:\n  interfaces:\n", server.UUID, server.Hostname)
	for _, nic := range server.Interfaces {
		text += fmt.Sprintf("  - index: %d\n    type: %s\n    mac: %q\n    ip_addresses:\n", nic.Index, nic.Type, macOf(&nic))
		for _, address := range nic.Addresses {
			text += fmt.Sprintf("    - {address: %q, family: %s, dhcp: true, floating: false}\n", address, lo.Ternary(strings.Contains(address, ":"), "IPv6", "IPv4"))
		}
	}
	return text
}
