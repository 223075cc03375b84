package advice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxNameLength bounds the work of Nearest. It is above any label or name that Kubernetes allows.
const maxNameLength = 400

// Nearest returns the candidate that a mistyped name most likely stands for, or "" if none is close. Case is ignored.
func Nearest(name string, candidates []string) string {
	if len(name) > maxNameLength {
		return ""
	}
	var nearest string
	least := max(len(name)/3, 1) + 1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}

// SortValues sorts label values in place for a message, and drops repeats. Short ones come first, so numbers are in order.
func SortValues(values []string) []string {
	slices.SortFunc(values, func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	return slices.Compact(values)
}
