package advice

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName is above any label or name that Kubernetes allows.
const longestName = 400

// Nearest returns the candidate that a mistyped name most likely stands for, or "" if none is close. Case is ignored.
func Nearest(name string, candidates []string) string {
	if len(name) > longestName {
		return ""
	}
	nearest, least := "", max(len(name)/3, 1)+1
	for _, candidate := range candidates {
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			nearest, least = candidate, distance
		}
	}
	return nearest
}
