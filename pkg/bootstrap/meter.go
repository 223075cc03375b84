package bootstrap

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"

	"github.com/samber/lo"
)

// The limits on one source's Go template. They count work and not time, so a template passes or fails on any machine.
const (
	maxActions = 10_000
	maxSteps   = 1_000_000
	maxDepth   = 1000
	// maxString limits each string that a function returns, and maxStrings all of them together.
	maxString  = 1 << 20
	maxStrings = 16 << 20
)

// limitError says which limit a template is over. It quotes nothing of the template, which may be a secret.
type limitError struct {
	excess string
	limit  int
}

func (e *limitError) Error() string {
	return fmt.Sprintf("the template is over the limit of %d %s; simplify it", e.limit, e.excess)
}

func within(amount, limit int, excess string) error {
	if amount > limit {
		return &limitError{excess: excess, limit: limit}
	}
	return nil
}

// meter stops a template that runs too long or builds too much text. Go's templates cannot be cancelled, and a loop
// need not print anything, so the meter inserts one-byte text nodes, called marks, into the parsed template, and counts
// the work each time one is written.
type meter struct {
	out strings.Builder
	// marks are recognised by their memory address, so a template's own text cannot forge one.
	marks map[*byte]charge
	// labels is the size of NodeLabels. Each range is charged for sorting that map.
	labels int

	steps, depth, built int
	// A step costs more with more variables to search, and with longer strings to compare.
	variables, longest int
}

// charge is what writing a mark adds to the meter.
type charge struct{ steps, depth int }

// attach makes a template report to the meter.
func (m *meter) attach(parsed *template.Template) error {
	parsed.Funcs(template.FuncMap{
		"printf":   m.printf,
		"print":    m.metered(fmt.Sprint),
		"println":  m.metered(fmt.Sprintln),
		"html":     m.metered(template.HTMLEscaper),
		"js":       m.metered(template.JSEscaper),
		"urlquery": m.metered(template.URLQueryEscaper),
	})
	for _, each := range parsed.Templates() {
		if err := m.insertMarks(each.Root, 1); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) insertMarks(list *parse.ListNode, depth int) error {
	if list == nil {
		return nil
	}
	nodes := []parse.Node{m.mark(1, 0)}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch = &node.BranchNode
			nodes = append(nodes, m.mark(m.labels, 0))
		case *parse.TemplateNode:
			nodes = append(nodes, m.mark(m.weigh(node), depth), node, m.mark(0, -depth))
			continue
		case *parse.TextNode:
			// The limit on output covers text.
			nodes = append(nodes, node)
			continue
		default:
			nodes = append(nodes, m.mark(m.weigh(node), 0), node)
			continue
		}
		nodes = append(nodes, m.mark(m.weigh(branch.Pipe), 0), node)
		for _, inner := range []*parse.ListNode{branch.List, branch.ElseList} {
			if err := m.insertMarks(inner, depth+1); err != nil {
				return err
			}
		}
	}
	list.Nodes = nodes
	return within(depth, maxDepth, "levels of nesting")
}

// weigh returns the steps that an action costs. Its length is a measure of how many operands and names it has.
func (m *meter) weigh(action parse.Node) int {
	text := action.String()
	m.variables += strings.Count(text, ":=")
	m.longest = max(m.longest, len(text))
	return 1 + len(text)/8
}

// mark returns a new mark. It is a text node, because a template writes text far faster than it calls a function.
func (m *meter) mark(steps, depth int) parse.Node {
	text := make([]byte, 1)
	m.marks[&text[0]] = charge{steps: steps, depth: depth}
	return &parse.TextNode{Text: text}
}

// Write counts a mark, and keeps any other output, up to MaxSize.
func (m *meter) Write(data []byte) (int, error) {
	if len(data) != 1 || !lo.HasKey(m.marks, &data[0]) {
		if m.out.Len()+len(data) > MaxSize {
			return 0, errExpandsTooFar
		}
		return m.out.Write(data)
	}
	passed := m.marks[&data[0]]
	m.steps += passed.steps * (1 + m.variables/64 + m.longest/4096)
	m.depth += passed.depth
	return 1, cmp.Or(within(m.depth, maxDepth, "levels of nesting"), within(m.steps, maxSteps, "steps"))
}

// metered wraps a function whose result is at most a few times as long as its arguments.
func (m *meter) metered(function func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		return m.build(measure(args).total, func() string { return function(args...) })
	}
}

// printf also counts what a format can add: padding, and the same argument many times.
func (m *meter) printf(format string, args ...any) (string, error) {
	const verbBytes = 16
	sizes := measure(args)
	estimate := len(format) + sizes.total
	for verb := range strings.SplitSeq(format[strings.Index(format+"%", "%"):], "%") {
		options := verb[:len(verb)-len(strings.TrimLeft(verb, "+-# .*[]0123456789"))]
		padding := strings.Count(options, "*") * sizes.number
		for digits := range strings.FieldsFuncSeq(options, func(r rune) bool { return r < '0' || r > '9' }) {
			width, _ := strconv.Atoi(digits)
			padding += min(width, maxString)
		}
		estimate += verbBytes + min(padding, maxString)*sizes.elements
		if strings.Contains(options, "[") {
			estimate += sizes.largest
		}
	}
	return m.build(estimate, func() string { return fmt.Sprintf(format, args...) })
}

// build checks an estimate first, since one call could take more memory than there is.
func (m *meter) build(estimate int, function func() string) (string, error) {
	var text string
	if estimate <= maxString {
		text = function()
	}
	size := max(estimate, len(text))
	m.built += size
	m.longest = max(m.longest, len(text))
	if size > maxString {
		return "", within(size, maxString, "bytes in one string")
	}
	return text, within(m.built, maxStrings, "bytes in all its strings")
}

// argumentSizes describes the arguments of a function.
type argumentSizes struct {
	total, largest int
	// number is the widest padding that a "*" could take from them.
	number int
	// elements is at least how many values one argument has, as each of a map's is padded.
	elements int
}

func measure(args []any) argumentSizes {
	sizes := argumentSizes{elements: 1}
	for i := 0; i < len(args) && sizes.total <= maxString; i++ {
		text, isText := args[i].(string)
		if !isText {
			text = fmt.Sprint(args[i])
			sizes.elements = max(sizes.elements, 1+strings.Count(text, " ")+strings.Count(text, ":"))
			width, _ := strconv.Atoi(strings.TrimPrefix(text, "-"))
			sizes.number = max(sizes.number, min(width, maxString))
		}
		sizes.total += 1 + len(text)
		sizes.largest = max(sizes.largest, len(text))
	}
	return sizes
}
