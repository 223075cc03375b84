// Package sizelimit limits the size of users' input, and of the messages and annotations that the controller writes about
// it. The limits are checked here and not in the CRD, where a new limit would block every update of an object that is
// already stored.
package sizelimit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	// SourceBytes limits one source of user data, or a machine config, before it is expanded.
	SourceBytes = 256 << 10
	// UserDataField is the path of a class's own user data.
	UserDataField = "spec.userData"

	defaultBytes   = 2 << 10
	defaultEntries = 256
	exponentDigits = 2
	// maxDepth is for spec.kubelet.config, whose shape the CRD leaves open.
	maxDepth = 16
	// labelsBytes keeps requests and lists of servers small enough to send and read.
	labelsBytes = 256 << 10
)

// exceptions are the fields whose limit is not the default. An entry of a list is "[]".
var exceptions = map[string]int{
	UserDataField:                     SourceBytes,
	"spec.zones":                      v1alpha1.MaxZones,
	"spec.firewallRules":              1000,
	"spec.loginUser.sshKeys[]":        16 << 10,
	"spec.host.caCertificates":        64 << 10,
	"spec.bootstrap.uks.caBundle":     64 << 10,
	"spec.bootstrap.kubeadm.caBundle": 64 << 10,
}

// Error says which field is over which limit.
type Error struct {
	Field       string
	size, limit int
	unit        string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s has %d %s, over the limit of %d; shorten it", e.Field, e.size, e.unit, e.limit)
}

func check(field string, size, limit int, unit string) error {
	if size <= limit {
		return nil
	}
	return &Error{Field: field, size: size, limit: limit, unit: unit}
}

// Source returns an *Error for a text that is over SourceBytes.
func Source(field, text string) error { return check(field, len(text), SourceBytes, "bytes") }

// Class returns an *Error for the first list, map or string of a class's spec that is over its limit.
func Class(class *v1alpha1.UpCloudNodeClass) error {
	spec, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&class.Spec)
	if err != nil {
		return err
	}
	return cmp.Or(walk(spec, "spec", "spec", 0), Labels(class))
}

// Labels checks spec.labels as it is sent, where an escaped character takes six bytes.
func Labels(class *v1alpha1.UpCloudNodeClass) error {
	encoded, err := json.Marshal(class.Spec.Labels)
	return cmp.Or(err, check("spec.labels", len(encoded), labelsBytes, "bytes as JSON"))
}

// Spec checks a class's spec as decoded from JSON, before the CRD's rules are run on it.
func Spec(spec any) error {
	fields, _ := spec.(map[string]any)
	return cmp.Or(walk(spec, "spec", "spec", 0), exponents(fields["kubelet"]))
}

var exponent = regexp.MustCompile(`^[-+]?[0-9.]*[eE][-+]?([0-9]+)$`)

// exponents finds a quantity such as 1e-999999999, which the CRD's rules would take minutes to parse.
func exponents(kubelet any) error {
	settings, _ := kubelet.(map[string]any)
	for name, setting := range settings {
		quantities, _ := setting.(map[string]any)
		for key, quantity := range quantities {
			text, _ := quantity.(string)
			if match := exponent.FindStringSubmatch(text); match != nil && len(match[1]) > exponentDigits {
				return check("spec.kubelet."+name+"."+key, len(match[1]), exponentDigits, "digits in its exponent")
			}
		}
	}
	return nil
}

// walk checks a value and all that it contains. field is the value's path, and pattern the same path without indexes.
// Walking the JSON form means that a field added to the API gets the default limit automatically.
func walk(value any, field, pattern string, depth int) error {
	if err := check(field, depth, maxDepth, "levels of nesting"); err != nil {
		return err
	}
	switch value := value.(type) {
	case string:
		return check(field, len(value), cmp.Or(exceptions[pattern], defaultBytes), "bytes")
	case []any:
		err := check(field, len(value), cmp.Or(exceptions[pattern], defaultEntries), "entries")
		for i := 0; err == nil && i < len(value); i++ {
			err = walk(value[i], field+"["+strconv.Itoa(i)+"]", pattern+"[]", depth+1)
		}
		return err
	case map[string]any:
		if err := check(field, len(value), defaultEntries, "entries"); err != nil {
			return err
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			keyErr := check(field, len(key), defaultBytes, "bytes in a key")
			if err := cmp.Or(keyErr, walk(value[key], field+"."+key, pattern+"."+key, depth+1)); err != nil {
				return err
			}
		}
	}
	return nil
}
