package bootstrap

import (
	"fmt"
	"strconv"
	"strings"
	"text/template"
	"text/template/parse"
)

// The limits on one source's Go template. They count work and not time, so a template passes or fails on any machine.
const (
	maxActions = 10_000
	maxSteps   = 1_000_000
	maxDepth   = 1000
	// maxString limits each string that a function returns, and maxStrings all of them together.
	maxString  = 1 << 20
	maxStrings = 16 << 20

	// meterFunction is added after parsing, so a template cannot name it.
	meterFunction = "meter"
)

// limitError quotes nothing of the template.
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

// meter stops a template that works too long or builds too much. Go's templates cannot be cancelled, and a loop need
// not print anything, so the meter puts calls to itself into the parsed template.
type meter struct {
	// labels is the size of the only map, which each range over it sorts.
	labels int

	steps, depth, built int
	// A step costs more with more variables to search, and with longer strings to compare.
	variables, longest int
}

// attach makes a template report to the meter.
func (m *meter) attach(parsed *template.Template) error {
	parsed.Funcs(template.FuncMap{
		meterFunction: m.step,
		"printf":      m.printf,
		"print":       m.metered(fmt.Sprint),
		"println":     m.metered(fmt.Sprintln),
		"html":        m.metered(template.HTMLEscaper),
		"js":          m.metered(template.JSEscaper),
		"urlquery":    m.metered(template.URLQueryEscaper),
	})
	for _, each := range parsed.Templates() {
		if err := m.insertCalls(each.Root, 1); err != nil {
			return err
		}
	}
	return nil
}

func (m *meter) insertCalls(list *parse.ListNode, depth int) error {
	if list == nil {
		return nil
	}
	nodes := []parse.Node{meterCall(1, 0)}
	for _, node := range list.Nodes {
		var branch *parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = &node.BranchNode
		case *parse.WithNode:
			branch = &node.BranchNode
		case *parse.RangeNode:
			branch, nodes = &node.BranchNode, append(nodes, meterCall(m.labels, 0))
		case *parse.TemplateNode:
			nodes = append(nodes, meterCall(m.weigh(node), depth), node, meterCall(0, -depth))
			continue
		case *parse.TextNode:
			// The limit on output covers text.
			nodes = append(nodes, node)
			continue
		default:
			nodes = append(nodes, meterCall(m.weigh(node), 0), node)
			continue
		}
		nodes = append(nodes, meterCall(m.weigh(branch.Pipe), 0), node)
		for _, inner := range []*parse.ListNode{branch.List, branch.ElseList} {
			if err := m.insertCalls(inner, depth+1); err != nil {
				return err
			}
		}
	}
	list.Nodes = nodes
	return within(depth, maxDepth, "levels of nesting")
}

// weigh returns the steps that an action counts for. Its length stands for its operands and the names to look up.
func (m *meter) weigh(action parse.Node) int {
	text := action.String()
	m.variables += strings.Count(text, ":=")
	m.longest = max(m.longest, len(text))
	return 1 + len(text)/8
}

func meterCall(steps, depth int) parse.Node {
	number := func(n int) parse.Node { return &parse.NumberNode{IsInt: true, Int64: int64(n), Text: strconv.Itoa(n)} }
	call := &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier(meterFunction), number(steps), number(depth)}}
	return &parse.ActionNode{Pipe: &parse.PipeNode{Cmds: []*parse.CommandNode{call}}}
}

func (m *meter) step(steps, depth int) (string, error) {
	m.steps += steps * (1 + m.variables/64 + m.longest/4096)
	if m.depth += depth; m.depth > maxDepth {
		return "", within(m.depth, maxDepth, "levels of nesting")
	}
	return "", within(m.steps, maxSteps, "steps")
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
		if estimate += verbBytes + min(padding, maxString)*sizes.elements; strings.Contains(options, "[") {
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
	m.built, m.longest = m.built+size, max(m.longest, len(text))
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
		sizes.total, sizes.largest = sizes.total+1+len(text), max(sizes.largest, len(text))
	}
	return sizes
}
