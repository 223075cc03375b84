package bootstrap

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

var (
	jinjaHeader = regexp.MustCompile(`(?im)^(## *template: *jinja|content-type: *text/jinja2)`)
	// Jinja cannot parse a leading dot, so it shows that the author meant a Go template.
	goVariable = regexp.MustCompile(`\{\{([^}]*[\s($-])?\.(InstanceType|Zone|NodeLabels|NodeLabelsCSV|NodeTaintsCSV)\b`)
	goEscape   = regexp.MustCompile("\\{\\{-?\\s*[\"`]\\{\\{")

	errExpandsTooFar = fmt.Errorf("the template expands to over the limit of %d bytes", MaxSize)
)

// variables are the published inputs of a Go template.
type variables struct {
	InstanceType  string
	Zone          string
	NodeLabels    map[string]string
	NodeLabelsCSV string
	NodeTaintsCSV string
}

// expand fills in user data that is a Go template.
func expand(text string, node *Node) (string, error) {
	taints := lo.Map(append(slices.Clone(node.Taints), karpv1.UnregisteredNoExecuteTaint), func(taint corev1.Taint, _ int) string {
		return fmt.Sprintf("%s=%s:%s", taint.Key, taint.Value, taint.Effect)
	})
	values := &variables{
		InstanceType:  node.InstanceType,
		Zone:          node.Zone,
		NodeLabels:    node.ClaimLabels,
		NodeLabelsCSV: strings.Join(pairs(node.ClaimLabels, "="), ","),
		NodeTaintsCSV: strings.Join(taints, ","),
	}
	pieces := []string{text}
	// In a MIME message one part may be for Jinja and another for Go.
	if boundary := boundaryOf(text); boundary != "" && jinjaHeader.MatchString(text) {
		pieces = strings.SplitAfter(text, "\n--"+boundary)
	}
	if err := within(strings.Count(text, "{{"), maxActions, "actions"); err != nil {
		return "", err
	}
	m := &meter{marks: map[*byte]charge{}, labels: len(node.ClaimLabels)}
	for _, piece := range pieces {
		if err := m.execute(piece, values); err != nil {
			return "", err
		}
	}
	return m.out.String(), nil
}

func (m *meter) execute(text string, values *variables) error {
	if !strings.Contains(text, "{{") {
		m.out.WriteString(text)
		return nil
	}
	parsed, err := template.New("userData").Option("missingkey=error").Parse(text)
	// A Jinja template is left alone, unless it was written to pass through Go's templates first.
	meantForGo := goVariable.MatchString(text) || (err == nil && goEscape.MatchString(text))
	if jinjaHeader.MatchString(text) && !meantForGo {
		m.out.WriteString(text)
		return nil
	}
	if err == nil {
		err = m.attach(parsed)
	}
	if err == nil {
		err = parsed.Execute(m, values)
	}
	if limit, ok := errors.AsType[*limitError](err); ok {
		return limit
	}
	if err == nil || errors.Is(err, errExpandsTooFar) {
		return err
	}
	return &quotingError{
		summary: `text with "{{" is a Go template, and this one fails; write a literal "{{" as {{"{{"}}, or start a Jinja template ` +
			`with "## template: jinja" and use none of the Go variables in it`,
		cause: err,
	}
}
