package kubelet

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsv1 "k8s.io/component-base/logs/api/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/typecheck"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// signed are the only settings in which the kubelet gives a negative number a meaning.
var signed = []string{"oomScoreAdj", "podPidsLimit", "nodeStatusMaxImages", "evictionMaxPodGracePeriod", "priority"}

// checkType compares the decoded JSON of spec.kubelet.config with the kubelet's type, and returns every fault.
func checkType(path string, value any, want reflect.Type) error {
	var errs []error
	walker := typecheck.Walker{
		BracketKeys: true,
		Leaf:        func(path string, value any, want reflect.Type) { errs = append(errs, checkValue(path, value, want)) },
		Unknown:     func(path, key string, parent reflect.Type) { errs = append(errs, unknownSetting(path, key, parent)) },
	}
	walker.Walk(path, value, want)
	return errors.Join(errs...)
}

func checkValue(path string, value any, want reflect.Type) error {
	if want == reflect.TypeFor[resource.Quantity]() || want == reflect.TypeFor[resource.QuantityValue]() {
		_, err := v1alpha1.ParseQuantity(fmt.Sprint(value))
		return at(path, err)
	}
	if value == nil || !typecheck.Fits(value, want) {
		return fmt.Errorf("%s must be %s", path, describeType(want))
	}
	name := path[strings.LastIndex(path, ".")+1:]
	negative := want.Kind() != reflect.String && strings.HasPrefix(fmt.Sprint(value), "-")
	if negative && !slices.Contains(signed, name) {
		return fmt.Errorf("%s must not be negative", path)
	}
	return nil
}

func describeType(t reflect.Type) string {
	if t == reflect.TypeFor[metav1.Duration]() || t == reflect.TypeFor[logsv1.TimeOrMetaDuration]() {
		return "a duration with a unit, such as 30s"
	}
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a mapping of keys to values"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "a string; put it in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Float64:
		return "a number, without quotes"
	default:
		return fmt.Sprintf("a whole number that fits %s, without quotes", t.Kind())
	}
}

func unknownSetting(path, key string, parent reflect.Type) error {
	if meant := closest(key, slices.Sorted(maps.Keys(typecheck.Fields(parent)))); meant != "" {
		return fmt.Errorf("%s.%s is not a kubelet setting; did you mean %s?", path, key, meant)
	}
	return fmt.Errorf("%s.%s is not a kubelet setting; remove it, or use its name in KubeletConfiguration v1beta1", path, key)
}

// closest returns the name that is at most two letters away from a key, or "". Case and the dashes of a flag are ignored.
func closest(key string, names []string) string {
	key = strings.ToLower(strings.NewReplacer("-", "", "_", "").Replace(key))
	best, least := "", min(3, len(key)/2)
	for _, name := range names {
		if gap := len(key) - len(name); max(gap, -gap) < least {
			if edits := levenshtein.ComputeDistance(key, strings.ToLower(name)); edits < least {
				best, least = name, edits
			}
		}
	}
	return best
}

// at puts a field's path before an error, if there is one.
func at(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", path, err)
}
