package bootstrap

import (
	"cmp"
	"embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

//go:embed scripts/*.sh
var scripts embed.FS

// Placeholders for values that the server learns at boot. No valid label, taint or hostname holds an "@".
const (
	atProviderID = "@PROVIDER_ID@"
	atNodeIP     = "@NODE_IP@"
	atNodeIPs    = "@NODE_IPS@"
)

// script builds a bash script, and quotes every value so that the shell never interprets it.
type script struct {
	text strings.Builder
	err  error
}

// comment matches a line that is only a comment. Those are left out, as UpCloud's limit on user data is unknown.
var comment = regexp.MustCompile(`(?m)^ *# .*\n`)

// newScript starts a script with the shell functions that every mode needs, and those in the named files of scripts/.
func newScript(node *Node, files ...string) *script {
	if node.Host.Proxy != nil || node.Host.CACertificates != "" {
		files = append(files, "host")
	}
	if len(node.Host.PrePullImages) > 0 {
		files = append(files, "pull")
	}
	s := &script{}
	for _, name := range slices.Concat([]string{"common"}, files, []string{"filter"}) {
		functions, err := scripts.ReadFile("scripts/" + name + ".sh")
		s.err = cmp.Or(s.err, err)
		s.text.WriteString(comment.ReplaceAllString(string(functions)+"\n", ""))
	}
	s.run("begin", stateFolder(node))
	if node.RequireUserDataSuccess {
		s.run("require_user_data")
	}
	return s
}

// prepareHost waits for the server's own values, which fill needs.
func (s *script) prepareHost(node *Node) {
	s.run("prepare_host", node.Hostname, strconv.FormatBool(node.hasIPv6()))
}

// call returns a shell command with each argument in quotes.
func call(function string, arguments []string) string {
	words := []string{function}
	for _, argument := range arguments {
		words = append(words, "'"+strings.ReplaceAll(argument, "'", `'\''`)+"'")
	}
	return strings.Join(words, " ")
}

// run calls one of the script's functions.
func (s *script) run(function string, arguments ...string) {
	s.text.WriteString(call(function, arguments) + "\n")
}

// feed is run, with content on standard input.
func (s *script) feed(content, function string, arguments ...string) {
	end := "END"
	for strings.Contains("\n"+content+"\n", "\n"+end+"\n") {
		end += "_"
	}
	fmt.Fprintf(&s.text, "%s <<'%s'\n%s\n%s\n", call(function, arguments), end, strings.TrimSuffix(content, "\n"), end)
}

// write makes a file that only root can read.
func (s *script) write(path, content string) { s.feed(content, "write", path) }

// fill is write, with the server's own values in place of the "@" names.
func (s *script) fill(path, content string) { s.feed(content, "fill", path) }

func (s *script) yaml(value any) string {
	data, err := yaml.Marshal(value)
	if err != nil {
		s.err = fmt.Errorf("encoding the join settings: %w", err)
	}
	return string(data)
}

func (s *script) finish() (string, error) {
	s.run("finish")
	return s.text.String(), s.err
}

// kubeletNodeIP leaves IPv6 out under the cloud controller manager, which reports one private IPv4 address and does not
// initialise a node that asks for any other.
func kubeletNodeIP(cloudControllerManager bool) string {
	if cloudControllerManager {
		return atNodeIP
	}
	return atNodeIPs
}

// cloudProvider is the value of the kubelet's flag. Empty undoes what an image or a distribution would set.
func cloudProvider(cloudControllerManager bool) string {
	if cloudControllerManager {
		return "external"
	}
	return ""
}

// joinScriptPath is where cloud-init keeps the join script.
const joinScriptPath = "/var/lib/cloud/instance/scripts/" + joinFilename

// stateFolder holds the join's progress. It has the node's name, so that a template made from a joined node joins anew.
func stateFolder(node *Node) string { return "/var/lib/karpenter/" + node.Hostname }

// unitHook installs the systemd unit that runs the join script. It is a boothook because cloud-init runs those before
// any script, so a script that reboots cannot keep the unit from being installed.
func unitHook(node *Node) string {
	joined := stateFolder(node) + "/joined"
	// Without After=multi-user.target that target would wait for the unit, and cloud-final.service waits for the target.
	hook := fmt.Sprintf(`#cloud-boothook
#!/bin/sh
set -e
[ ! -e %[1]s ] || exit 0
cat >/etc/systemd/system/karpenter-join.service <<'END'
[Unit]
Description=Join the Kubernetes cluster
Wants=network-online.target
After=network-online.target multi-user.target cloud-final.service
ConditionPathExists=!%[1]s
StartLimitIntervalSec=0
[Service]
ExecStart=/bin/bash %[2]s join
Environment=HOME=/root
Restart=on-failure
RestartSec=30
RestartPreventExitStatus=78
[Install]
WantedBy=multi-user.target
END
`, joined, joinScriptPath)
	if node.RequireUserDataSuccess {
		// This also runs at shutdown, so that a reboot hides no failure.
		hook += fmt.Sprintf(`mkdir -p /etc/systemd/system/cloud-final.service.d
cat >/etc/systemd/system/cloud-final.service.d/karpenter.conf <<'END'
[Service]
ExecStopPost=-/bin/bash %s note-errors
END
systemctl daemon-reload
`, joinScriptPath)
	}
	return hook + "systemctl enable --no-reload karpenter-join\nsync\n"
}
