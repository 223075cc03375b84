package cli

import (
	"io"
	"path/filepath"
	"strings"
)

const (
	controllerName = "controller"
	// kubectl runs a file whose name starts with pluginPrefix as a plugin, and asks one with completerPrefix to
	// complete the plugin's arguments.
	pluginPrefix    = "kubectl-"
	completerPrefix = "kubectl_complete-"
)

// Program is a binary that has the subcommands.
type Program struct {
	// Path is what the binary was started as. Under the name of a kubectl plugin it has no controller.
	Path string
	// SubcommandsOnly leaves the controller out under any name.
	SubcommandsOnly bool
}

func (p Program) file() string { return strings.TrimSuffix(filepath.Base(p.Path), ".exe") }

func (p Program) completesForKubectl() bool { return strings.HasPrefix(p.file(), completerPrefix) }

func (p Program) hasController() bool {
	return !p.SubcommandsOnly && !p.completesForKubectl() && !strings.HasPrefix(p.file(), pluginPrefix)
}

// name is what the user types. In a plugin's file name, a dash stands for a space and an underscore for a dash.
func (p Program) name() string {
	if strings.HasPrefix(p.file(), pluginPrefix) {
		return strings.NewReplacer("-", " ", "_", "-").Replace(p.file())
	}
	return p.file()
}

// inHints puts the program's name in a text that suggests a command, which is written like `controller plans`.
func (p Program) inHints(text string) string {
	return strings.ReplaceAll(text, "`"+controllerName+" ", "`"+p.name()+" ")
}

// hintWriter applies inHints to each write.
type hintWriter struct {
	io.Writer
	program Program
}

func (w hintWriter) Write(text []byte) (int, error) {
	if _, err := io.WriteString(w.Writer, w.program.inHints(string(text))); err != nil {
		return 0, err
	}
	return len(text), nil
}
