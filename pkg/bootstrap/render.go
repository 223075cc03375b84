package bootstrap

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded"
)

// MaxSize is the most user data that a server is given, in bytes. UpCloud does not publish its own limit.
const MaxSize = 64 << 10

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

// UserDataError blames the user's own user data, not the join settings.
type UserDataError struct{ message string }

func (e *UserDataError) Error() string { return e.message }

// quotingError has a cause that may quote the text it is about.
type quotingError struct {
	summary string
	cause   error
}

func (e *quotingError) Error() string { return fmt.Sprintf("%s: %v", e.summary, e.cause) }

var lineNumber = regexp.MustCompile(`^(?:template: userData:|yaml: line )(\d+)`)

// discreet says where the problem is without quoting anything.
func discreet(err error) error {
	quoting, ok := errors.AsType[*quotingError](err)
	if !ok {
		return err
	}
	if match := lineNumber.FindStringSubmatch(quoting.cause.Error()); match != nil {
		return fmt.Errorf("line %s: %s", match[1], quoting.summary)
	}
	return errors.New(quoting.summary)
}

func (s *Source) blame(err error) error {
	if s.Secret {
		err = discreet(err)
	}
	return &UserDataError{message: fmt.Sprintf("%s: %v", s.Field, err)}
}

// Render returns a server's user data. With no join and one source, that source passes through.
func Render(node *Node, sources []Source, join Join) (string, error) {
	text, err := compose(node, sources, join)
	if err != nil {
		return "", err
	}
	if len(text) > MaxSize {
		return "", tooLarge(len(text))
	}
	return text, nil
}

func tooLarge(size int) error {
	return &UserDataError{message: fmt.Sprintf(
		"user data comes to at least %d bytes, over the limit of %d; move large files into the template, or download them at boot", size, MaxSize)}
}

func compose(node *Node, sources []Source, join Join) (string, error) {
	var prepared []Source
	for _, source := range sources {
		if err := bounded.Source(source.Field, source.Text); err != nil {
			return "", &UserDataError{message: err.Error()}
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
			return "", source.blame(err)
		}
		if source.Text = text; !isBlank(text) || (join == nil && len(sources) == 1) {
			prepared = append(prepared, source)
		}
	}
	if join != nil {
		return composeJoin(node, prepared, join)
	}
	switch {
	case len(prepared) == 0:
		return "", nil
	case len(prepared) > 1:
		return merge(prepared, "")
	case prepared[0].Masked:
		return Mask + "\n", nil
	default:
		return prepared[0].Text, nil
	}
}

func composeJoin(node *Node, sources []Source, join Join) (string, error) {
	if err := node.validate(); err != nil {
		return "", err
	}
	step, err := join.step(node)
	if err != nil {
		return "", err
	}
	if _, isTalos := join.(*Talos); !isTalos {
		return merge(sources, step)
	}
	if len(sources) > 0 {
		return "", sources[0].blame(errors.New("there is no cloud-init on Talos; put these settings in the machine config"))
	}
	return step, nil
}
