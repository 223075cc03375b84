package bootstrap

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
)

// MaxSize is the most user data that a server is given, in bytes, with a join script counted as joinAllowance. UpCloud
// does not publish its own limit.
const MaxSize = 64 << 10

const (
	// joinAllowance is the fixed size that the join script counts as. It is less than any release's script has taken,
	// so user data that fitted once still fits after an upgrade.
	joinAllowance = 4 << 10
	// maxJoinSize bounds what a class's settings can add to the join script.
	maxJoinSize = 128 << 10
)

// Mask stands where a preview would show a secret.
const Mask = "REDACTED"

// Source is one piece of the user's own user data.
type Source struct {
	// Field names the source in errors.
	Field string
	Text  string
	// Secret keeps the text out of errors.
	Secret bool
	// Masked keeps the text out of the result.
	Masked bool
}

// Join is a way of joining a cluster: *Kubeadm, *UKS, *Agent or *Talos.
type Join interface {
	// step is the script or configuration that joins the node.
	step(node *Node) (string, error)
}

// UserDataError is a problem in the user's own user data, and not in the join settings.
type UserDataError struct{ message string }

func (e *UserDataError) Error() string { return e.message }

// quotingError has a cause that may quote the text it is about.
type quotingError struct {
	summary string
	cause   error
}

func (e *quotingError) Error() string { return fmt.Sprintf("%s: %v", e.summary, e.cause) }

var lineNumber = regexp.MustCompile(`^(?:template: userData:|yaml: line )(\d+)`)

// withoutQuotes removes any quoted text from an error, and keeps the line number. It is for text from a Secret.
func withoutQuotes(err error) error {
	quoting, ok := errors.AsType[*quotingError](err)
	if !ok {
		return err
	}
	if match := lineNumber.FindStringSubmatch(quoting.cause.Error()); match != nil {
		return fmt.Errorf("line %s: %s", match[1], quoting.summary)
	}
	return errors.New(quoting.summary)
}

// wrap makes a *UserDataError that names the source.
func (s *Source) wrap(err error) error {
	if s.Secret {
		err = withoutQuotes(err)
	}
	return &UserDataError{message: fmt.Sprintf("%s: %v", s.Field, err)}
}

// Render returns a server's user data. With no join and one source, that source passes through.
func Render(node *Node, sources []Source, join Join) (string, error) {
	sources, err := prepare(node, sources, join == nil)
	switch {
	case err != nil:
		return "", err
	case join != nil:
		return composeJoin(*node, sources, join)
	case len(sources) == 0:
		return "", nil
	case len(sources) > 1:
		text, err := merge(sources, "")
		if err != nil {
			return "", err
		}
		return ifFits(text, len(text))
	case sources[0].Masked:
		return Mask + "\n", nil
	default:
		return ifFits(sources[0].Text, len(sources[0].Text))
	}
}

// ifFits returns the text, or an error if the size that it counts as is over MaxSize.
func ifFits(text string, size int) (string, error) {
	if size > MaxSize {
		return "", tooLarge(size)
	}
	return text, nil
}

func tooLarge(size int) error {
	return &UserDataError{message: fmt.Sprintf(
		"user data comes to at least %d bytes, over the limit of %d; move large files into the template, or download them at boot",
		size, MaxSize)}
}

// prepare expands the sources and drops the blank ones. A lone source that passes through is kept even if it is blank.
func prepare(node *Node, sources []Source, passThrough bool) ([]Source, error) {
	var prepared []Source
	for _, source := range sources {
		if err := sizelimit.Source(source.Field, source.Text); err != nil {
			return nil, &UserDataError{message: err.Error()}
		}
		text, err := repair(source.Text)
		if err == nil {
			text, err = expand(text, node)
		}
		if err == nil {
			// A template's first action can leave a blank line behind.
			text, err = repair(text)
		}
		if err != nil {
			return nil, source.wrap(err)
		}
		source.Text = text
		if !isBlank(text) || (passThrough && len(sources) == 1) {
			prepared = append(prepared, source)
		}
	}
	return prepared, nil
}

func composeJoin(node Node, sources []Source, join Join) (string, error) {
	err := node.validate()
	if err == nil {
		node.Host, err = checkedHost(node.Host)
	}
	if err != nil {
		return "", err
	}
	step, err := join.step(&node)
	if err != nil {
		return "", err
	}
	if _, isTalos := join.(*Talos); isTalos {
		if len(sources) > 0 {
			return "", sources[0].wrap(errors.New("there is no cloud-init on Talos; put these settings in the machine config"))
		}
		return ifFits(step, len(step))
	}
	hook := Source{Field: "user data", Text: unitHook(&node)}
	ours, err := merge([]Source{hook}, step)
	if err != nil {
		return "", err
	}
	if len(ours) > maxJoinSize {
		return "", fmt.Errorf("the join step comes to %d bytes, over the limit of %d; shorten spec.host or spec.kubelet",
			len(ours), maxJoinSize)
	}
	text, err := merge(append(sources, hook), step)
	if err != nil {
		return "", err
	}
	return ifFits(text, len(text)-len(ours)+joinAllowance)
}
