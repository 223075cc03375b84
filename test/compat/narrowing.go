package compat

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
)

var (
	lowerBounds = []string{"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
	upperBounds = []string{"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}
	selection   = regexp.MustCompile(`\.\??(\w+)`)
)

// BrokenBy returns each change in the current schema that would refuse, drop or reinterpret a value that s accepts.
// A change that it cannot judge, such as a new pattern, counts too.
func (s Schema) BrokenBy(current Schema) []string {
	var findings []string
	for path, released := range s {
		field, kept := current[path]
		if !kept {
			findings = append(findings, path+": removed")
			continue
		}
		for _, keyword := range lo.Without(lo.UniqKeys(released, field), "rules") {
			if before, after := released[keyword], field[keyword]; !harmless(keyword, before, after) {
				findings = append(findings, fmt.Sprintf("%s: %s changed from %s to %s", path, keyword, show(before), show(after)))
			}
		}
		for _, rule := range lo.Without(members(field["rules"]), members(released["rules"])...) {
			if !s.concernsNewField(current, path, rule) {
				findings = append(findings, fmt.Sprintf("%s: new rule %s", path, rule))
			}
		}
	}
	for path, field := range lo.OmitByKeys(current, lo.Keys(s)) {
		if field["required"] != nil && s[path[:strings.LastIndex(path, ".")]] != nil {
			findings = append(findings, path+": new and required")
		}
	}
	slices.Sort(findings)
	return findings
}

// harmless judges one keyword. A value is nil where the keyword is absent.
func harmless(keyword string, before, after json.RawMessage) bool {
	switch {
	case show(before) == show(after):
		return true
	case before == nil:
		return keyword == "nullable"
	case after == nil:
		// The other keywords only restrict values.
		return !slices.Contains([]string{"type", "default", "nullable"}, keyword) && !strings.HasPrefix(keyword, "x-kubernetes-")
	case keyword == "type" || keyword == "enum":
		return lo.Every(members(after), members(before))
	}
	from, fromErr := strconv.ParseFloat(string(before), 64)
	to, toErr := strconv.ParseFloat(string(after), 64)
	return fromErr == nil && toErr == nil && ((slices.Contains(lowerBounds, keyword) && to < from) || (slices.Contains(upperBounds, keyword) && to > from))
}

// concernsNewField reports whether a CEL rule names a field below path that s lacks. Such a rule is taken to constrain
// only objects that set the new field.
func (s Schema) concernsNewField(current Schema, path, rule string) bool {
	return slices.ContainsFunc(selection.FindAllStringSubmatch(rule, -1), func(selected []string) bool {
		return slices.ContainsFunc(lo.Keys(current), func(other string) bool {
			return s[other] == nil && strings.HasPrefix(other, path) && strings.HasSuffix(other, "."+selected[1])
		})
	})
}

// members returns the items of a list, or a single value as a list of one.
func members(value json.RawMessage) []string {
	var items []json.RawMessage
	if value != nil && json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	return lo.Map(items, func(item json.RawMessage, _ int) string { return show(item) })
}

// show gives equal values the same text, whatever their escapes and the order of their keys.
func show(value json.RawMessage) string {
	if value == nil {
		return "nothing"
	}
	var decoded any
	lo.Must0(json.Unmarshal(value, &decoded))
	return string(encode(decoded))
}
