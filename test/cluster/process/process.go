// Package process runs child programs that log to a file and never outlive their parent.
package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// Spec says how to run a program.
type Spec struct {
	Path string
	Args []string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Log is the file that both output streams are appended to.
	Log string
}

// Process is a started program.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start runs the program in its own process group, so that Ctrl-C reaches only the parent.
func Start(spec Spec) (*Process, error) {
	log, err := os.OpenFile(spec.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{log: spec.Log, done: make(chan struct{}), cmd: &exec.Cmd{
		Path:        spec.Path,
		Args:        append([]string{spec.Path}, spec.Args...),
		Env:         append([]string{}, spec.Env...),
		Dir:         filepath.Dir(spec.Log),
		Stdout:      log,
		Stderr:      log,
		SysProcAttr: attributes(),
	}}
	started := make(chan error)
	go func() {
		// The kernel ties the parent-death signal to the thread that forked, so that thread must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			_ = p.cmd.Wait() // ExitCode reports the result.
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("starting %s, %w", spec.Path, err)
	}
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the program has not yet exited.
func (p *Process) Running() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// ExitCode waits for the program to exit. The code is -1 if a signal ended it.
func (p *Process) ExitCode(ctx context.Context) (int, error) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.ExitCode(), nil
	case <-ctx.Done():
		return 0, p.failure(fmt.Errorf("still running, %w", ctx.Err()))
	}
}

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only if the program has already exited.
	<-p.done
}

// Terminate sends SIGTERM and waits. Any exit code but zero is an error.
func (p *Process) Terminate(ctx context.Context) error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return p.failure(err)
	}
	code, err := p.ExitCode(ctx)
	if err == nil && code != 0 {
		return p.failure(errors.New(p.cmd.ProcessState.String()))
	}
	return err
}

// Await polls until ready returns nil. If the program exits or time runs out, the error ends with its log.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return p.failure(fmt.Errorf("ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
			return p.failure(fmt.Errorf("not ready (%w), %w", err, ctx.Err()))
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (p *Process) failure(err error) error {
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, Tail(p.log, 30))
}

// Tail returns the last lines of a log file under a heading that names it.
func Tail(path string, lines int) string {
	data, err := os.ReadFile(path)
	if err != nil {
		return err.Error() + "\n"
	}
	all := strings.Split(strings.TrimRight(string(data), "\n"), "\n")
	return fmt.Sprintf("==> %s <==\n%s\n", path, strings.Join(all[max(0, len(all)-lines):], "\n"))
}
