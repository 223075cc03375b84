package bootstrap

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Effect is one part of the user's own user data, without the formatting that makes no difference to a server.
type Effect struct {
	MediaType, Filename, MergeType string
	// Content is the values of a cloud-config, and the text of anything else.
	Content any
}

// Effects returns the parts of each source as a node gets them, and nothing of the join step. Sources with equal effects
// set a server up in the same way.
func Effects(node *Node, sources []Source, joining bool) ([][]Effect, error) {
	sources, err := prepare(node, sources, false)
	if err != nil {
		return nil, err
	}
	var effects [][]Effect
	for _, source := range sources {
		// Text that passes through is not repaired part by part, so a MIME message counts as one text.
		parts := []part{{mediaType: formatOf(source.Text), body: source.Text}}
		if joining || len(sources) > 1 {
			parts, err = partsOf(source.Text)
			if err != nil {
				return nil, source.wrap(err)
			}
		}
		effects = append(effects, lo.Map(parts, effectOf))
	}
	return effects, nil
}

func effectOf(p part, _ int) Effect {
	text := withOneLineEnd(p.body)
	effect := Effect{MediaType: p.mediaType, Filename: p.filename, MergeType: p.mergeType, Content: text}
	if p.mediaType != typeCloudConfig {
		return effect
	}
	var documents []*yaml.Node
	malformed, refused := sizelimit.Documents(text, 2*sizelimit.SourceBytes, func(document *yaml.Node) error {
		documents = append(documents, document)
		return nil
	})
	if errors.Join(malformed, refused) == nil && len(documents) == 1 {
		effect.Content = valueOf(documents[0])
	}
	return effect
}

// withOneLineEnd ends a text with exactly one newline after its last line that is not blank.
func withOneLineEnd(text string) string {
	end := len(strings.TrimRight(text, " \t\r\n"))
	if spaces := strings.IndexAny(text[end:], "\r\n"); spaces >= 0 {
		text = text[:end+spaces]
	}
	return text + "\n"
}

// cloud-init reads YAML 1.1, in which these are not strings unless they are in quotes.
var (
	yamlTrue  = regexp.MustCompile(`^(yes|Yes|YES|true|True|TRUE|on|On|ON)$`)
	yamlFalse = regexp.MustCompile(`^(no|No|NO|false|False|FALSE|off|Off|OFF)$`)
	yamlNull  = regexp.MustCompile(`^(~|null|Null|NULL|)$`)
	// yamlTyped matches every number, date and special key, and a few strings that look like one.
	yamlTyped = regexp.MustCompile(`^([-+]?(0x[0-9a-fA-F_]+|0b[01_]+|[0-9_:.]*[0-9][0-9_:.]*([eE][-+]?[0-9]+)?|\.(?i:inf|nan))` +
		`|\d{4}-\d\d?-\d\d?([Tt \t].*)?|<<|=)$`)
)

// valueOf drops a YAML node's comments, style, anchors and order of keys.
func valueOf(node *yaml.Node) any {
	if node.Alias != nil {
		node = node.Alias
	}
	var tag string
	if node.Style&yaml.TaggedStyle != 0 {
		tag = node.Tag
	}
	children := node.Content
	switch node.Kind {
	case yaml.ScalarNode:
		return []any{tag, scalarOf(node)}
	case yaml.MappingNode:
		// The sort is stable because the last of two equal keys wins.
		entries := lo.Chunk(children, 2)
		slices.SortStableFunc(entries, func(a, b []*yaml.Node) int { return cmp.Compare(a[0].Value, b[0].Value) })
		children = lo.Flatten(entries)
	default:
	}
	return []any{tag, node.Kind, lo.Map(children, func(child *yaml.Node, _ int) any { return valueOf(child) })}
}

func scalarOf(node *yaml.Node) any {
	switch plain := node.Style == 0; {
	case plain && yamlTrue.MatchString(node.Value):
		return true
	case plain && yamlFalse.MatchString(node.Value):
		return false
	case plain && yamlNull.MatchString(node.Value):
		return nil
	case plain && yamlTyped.MatchString(node.Value) && strings.Count(node.Value, ".") < 2:
		return []string{node.Value}
	default:
		return node.Value
	}
}

// HostEffect returns host settings in one spelling for all those that set a node up in the same way.
func HostEffect(host v1alpha1.Host) (v1alpha1.Host, error) {
	host, err := checkedHost(host)
	if err != nil {
		return host, err
	}
	host.RegistryMirrors = slices.SortedFunc(slices.Values(host.RegistryMirrors), func(a, b v1alpha1.RegistryMirror) int {
		return cmp.Compare(a.Registry, b.Registry)
	})
	certificates := lo.Compact(strings.SplitAfter(host.CACertificates, "-----END CERTIFICATE-----\n"))
	host.CACertificates = strings.Join(slices.Compact(slices.Sorted(slices.Values(certificates))), "")
	if host.Proxy != nil {
		direct := slices.Sorted(slices.Values(lo.Without(host.Proxy.NoProxy, defaultNoProxy("")...)))
		host.Proxy = &v1alpha1.Proxy{URL: v1alpha1.HTTPURL(withPort(host.Proxy.URL)), NoProxy: direct}
	}
	return host, nil
}
