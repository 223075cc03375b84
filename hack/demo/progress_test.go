package main

import (
	"os"
	"os/exec"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestDemo(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Demo")
}

var _ = DescribeTable("A step of make demo", func(ctx SpecContext, command, want string, code int) {
	step := exec.CommandContext(ctx, "./progress.sh", "Compiling", "sh", "-c", command)
	step.Env = append(os.Environ(), "PROGRESS_SECONDS=1")
	output, _ := step.CombinedOutput()
	Expect(string(output)).To(And(HavePrefix("Compiling...\n"), ContainSubstring(want)))
	Expect(step.ProcessState.ExitCode()).To(Equal(code))
},
	Entry("shows that a silent command is at work", "sleep 3", "still at work after 1s\n", 0),
	Entry("passes on a failure", "echo broken >&2; exit 3", "broken\n", 3),
)
