package check

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"
)

// mostNamed is how many other objects of one kind a merged message names. Finding.Also has them all.
const mostNamed = 10

// merge turns the findings that share a cause into one, which takes the place of the first.
func merge(findings []Finding) []Finding {
	type text struct{ message, fix string }
	position := 0
	groups := lo.PartitionBy(findings, func(f Finding) any {
		position++
		switch {
		case f.cause != nil:
			return f.cause
		case f.Status == OK || f.about.name == "":
			return position
		case f.editsObject():
			return [2]any{f.Status, text{f.Message, f.about.kind}}
		default:
			return [2]any{f.Status, text{f.Message, f.Fix}}
		}
	})
	return lo.Map(groups, func(group []Finding, _ int) Finding { return mergeGroup(group) })
}

// mergeGroup keeps the text of the account's own finding, or else of the first failure, or else of the first finding.
// The result fails if any of the group does.
func mergeGroup(group []Finding) Finding {
	merged := group[0]
	if i := slices.IndexFunc(group, func(f Finding) bool { return f.Status == Failed }); i >= 0 {
		if merged.about.name != "" {
			merged = group[i]
		}
		merged.Status = Failed
	}
	others := lo.Reject(group, func(f Finding, _ int) bool { return f.Check == merged.Check })
	others = lo.UniqBy(others, func(f Finding) string { return f.Check })
	if len(others) == 0 {
		return merged
	}
	namesOf := func(findings []Finding) []string {
		return lo.Map(findings, func(f Finding, _ int) string { return f.about.name })
	}
	var lists []string
	for _, ofKind := range lo.PartitionBy(others, func(f Finding) string { return f.about.kind }) {
		lists = append(lists, checkName(ofKind[0].about.kind, pretty.Slice(namesOf(ofKind), mostNamed)))
	}
	merged.Message += " (this also affects " + strings.Join(lists, " and ") + ")"
	merged.Also = lo.Map(others, func(f Finding, _ int) string { return f.Check })
	if merged.editsObject() {
		merged.Fix += " " + strings.Join(namesOf(others), " ")
	}
	return merged
}

// editsObject reports whether the fix is the command that edits the object in the cluster.
func (f *Finding) editsObject() bool {
	return f.about.file == "" && f.Fix != "" && f.Fix == f.about.edit
}
