// Package typecheck compares decoded JSON with the Go type that it is meant for. A strict decoder does not do for
// this: it stops at the first fault, often names no field, and takes minutes over a quantity with a huge exponent.
package typecheck

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
)

// LongestQuantity is far above any real one. The time to parse a quantity grows with the square of its length.
const LongestQuantity = 100

// hugeExponent matches a quantity such as 1e-999999999, which would take minutes to parse.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// Walker visits each value of a document, in the order of its keys. The caller words the messages.
type Walker struct {
	// Leaf gets each value that has no fields or entries to visit, or whose type expects none. The type is no pointer.
	Leaf func(path string, value any, want reflect.Type)
	// Unknown gets each key that the struct at a path has no field for.
	Unknown func(path, key string, parent reflect.Type)
	// BracketKeys writes the path of a map's entry as a[key] instead of a.key.
	BracketKeys bool
	// Visited counts the values so far.
	Visited int
}

// Walk visits a value that is at a path, and all that it contains. The path is empty for a whole document.
func (w *Walker) Walk(path string, value any, want reflect.Type) {
	w.Visited++
	for want.Kind() == reflect.Pointer {
		want = want.Elem()
	}
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case DecodesItself(want):
		w.Leaf(path, value, want)
	case isObject && want.Kind() == reflect.Struct:
		fields := Fields(want)
		for _, key := range slices.Sorted(maps.Keys(object)) {
			if field, known := fields[key]; known {
				w.Walk(FieldPath(path, key), object[key], field)
			} else {
				w.Unknown(path, key, want)
			}
		}
	case isObject && want.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			w.Walk(w.entryPath(path, key), object[key], want.Elem())
		}
	case isList && want.Kind() == reflect.Slice:
		for i, entry := range list {
			w.Walk(path+"["+strconv.Itoa(i)+"]", entry, want.Elem())
		}
	default:
		w.Leaf(path, value, want)
	}
}

func (w *Walker) entryPath(path, key string) string {
	if w.BracketKeys {
		return path + "[" + key + "]"
	}
	return FieldPath(path, key)
}

// FieldPath adds a field's name to a path, which may be empty.
func FieldPath(path, name string) string { return strings.TrimPrefix(path+"."+name, ".") }

// DecodesItself reports whether a type has its own UnmarshalJSON, as quantities, times and durations do.
func DecodesItself(t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// Fits reports whether a value decodes into a type. A quantity that would be slow to parse does not.
func Fits(value any, want reflect.Type) bool {
	// Most values are plain strings, which need no trial.
	if reflect.TypeOf(value) == want {
		return true
	}
	encoded, err := json.Marshal(value)
	slow := want == reflect.TypeFor[resource.Quantity]() && (len(encoded) > LongestQuantity || hugeExponent.Match(encoded))
	return err == nil && !slow && json.Unmarshal(encoded, reflect.New(want).Interface()) == nil
}

var fieldCache sync.Map

// Fields returns the types of a struct's fields by their names in JSON. The caller must not change the map.
func Fields(t reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, Fields(field.Type))
		case name != "-" && field.IsExported():
			fields[cmp.Or(name, field.Name)] = field.Type
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
