package kubelet

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	logsv1 "k8s.io/component-base/logs/api/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// signed are the only settings in which the kubelet gives a negative number a meaning.
var signed = []string{"oomScoreAdj", "podPidsLimit", "nodeStatusMaxImages", "evictionMaxPodGracePeriod", "priority"}

// checkType compares decoded JSON with one of the kubelet's types. A strict decoder would stop at the first wrong
// value, would not always say where it is, and takes minutes over a quantity with a huge exponent.
func checkType(path string, value any, want reflect.Type) error {
	switch want {
	case reflect.TypeFor[resource.Quantity](), reflect.TypeFor[resource.QuantityValue]():
		_, err := v1alpha1.ParseQuantity(fmt.Sprint(value))
		return at(path, err)
	case reflect.TypeFor[metav1.Duration](), reflect.TypeFor[logsv1.TimeOrMetaDuration]():
		return checkScalar(path, value, want, "a duration with a unit, such as 30s")
	}
	switch want.Kind() {
	case reflect.Pointer:
		return checkType(path, value, want.Elem())
	case reflect.Struct, reflect.Map:
		return checkMapping(path, value, want)
	case reflect.Slice:
		entries, ok := value.([]any)
		if !ok {
			return fmt.Errorf("%s must be a list", path)
		}
		return errors.Join(lo.Map(entries, func(entry any, i int) error { return checkType(fmt.Sprintf("%s[%d]", path, i), entry, want.Elem()) })...)
	case reflect.String:
		return checkScalar(path, value, want, "a string; put it in quotes")
	case reflect.Bool:
		return checkScalar(path, value, want, "true or false, without quotes")
	case reflect.Float64:
		return checkScalar(path, value, want, "a number, without quotes")
	default:
		return checkScalar(path, value, want, fmt.Sprintf("a whole number that fits %s, without quotes", want.Kind()))
	}
}

func checkScalar(path string, value any, want reflect.Type, expected string) error {
	encoded, err := json.Marshal(value)
	if err != nil || value == nil || json.Unmarshal(encoded, reflect.New(want).Interface()) != nil {
		return fmt.Errorf("%s must be %s", path, expected)
	}
	name := path[strings.LastIndex(path, ".")+1:]
	if want.Kind() != reflect.String && strings.HasPrefix(fmt.Sprint(value), "-") && !slices.Contains(signed, name) {
		return fmt.Errorf("%s must not be negative", path)
	}
	return nil
}

func checkMapping(path string, value any, want reflect.Type) error {
	entries, ok := value.(map[string]any)
	if !ok {
		return fmt.Errorf("%s must be a mapping of keys to values", path)
	}
	fields := fieldsOf(want)
	return errors.Join(lo.Map(slices.Sorted(maps.Keys(entries)), func(key string, _ int) error {
		if want.Kind() == reflect.Map {
			return checkType(path+"["+key+"]", entries[key], want.Elem())
		}
		if field, known := fields[key]; known {
			return checkType(path+"."+key, entries[key], field)
		}
		if meant := closest(key, slices.Sorted(maps.Keys(fields))); meant != "" {
			return fmt.Errorf("%s.%s is not a kubelet setting; did you mean %s?", path, key, meant)
		}
		return fmt.Errorf("%s.%s is not a kubelet setting; remove it, or use its name in KubeletConfiguration v1beta1", path, key)
	})...)
}

// fieldsOf returns a struct's fields by their names in JSON.
func fieldsOf(parent reflect.Type) map[string]reflect.Type {
	if parent.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(parent) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = field.Type
		}
	}
	return fields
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
