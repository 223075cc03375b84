package cli

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
)

// longestQuantity is far above any real one. The time to parse a quantity grows with the square of its length.
const longestQuantity = 100

// hugeExponent matches a quantity such as 1e-999999999, which would take minutes to parse.
var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

// forms describes, for error messages, the values accepted by types that have their own UnmarshalJSON.
var forms = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity]():       "a quantity such as 500m, 2 or 4Gi",
	reflect.TypeFor[intstr.IntOrString]():      "a whole number or a string",
	reflect.TypeFor[metav1.Time]():             "a time such as 2026-01-02T15:04:05Z",
	reflect.TypeFor[metav1.Duration]():         "a duration such as 30s or 1h",
	reflect.TypeFor[karpv1.NillableDuration](): "a duration such as 30s or 1h, or Never",
}

// fieldChecker compares decoded JSON with the Go type that it is meant for. The decoders stop at the first fault, and
// most of their errors name no field.
type fieldChecker struct {
	// mistyped is by the path of the field.
	mistyped map[string]flaw
	unknown  []flaw
	// values counts the JSON values visited, for the maxValues limit.
	values int
}

func (c *fieldChecker) flaws(unknownIsDoubt bool) []flaw {
	flaws := lo.Map(slices.Sorted(maps.Keys(c.mistyped)), func(path string, _ int) flaw { return c.mistyped[path] })
	for _, f := range c.unknown {
		f.doubt = unknownIsDoubt
		flaws = append(flaws, f)
	}
	return flaws
}

func (c *fieldChecker) refuse(path, is, want, fix string) {
	if c.mistyped == nil {
		c.mistyped = map[string]flaw{}
	}
	if len(c.mistyped) <= maxErrors {
		c.mistyped[path] = flaw{message: fmt.Sprintf("%s is %s, and must be %s", path, is, want), fix: fix}
	}
}

func (c *fieldChecker) check(value any, t reflect.Type, path string) {
	c.values++
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if value == nil || t.Kind() == reflect.Interface {
		return
	}
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		c.checkByDecoding(value, t, path)
		return
	}
	object, isObject := value.(map[string]any)
	list, isList := value.([]any)
	switch {
	case isObject && t.Kind() == reflect.Struct:
		c.checkStruct(object, t, path)
	case isObject && t.Kind() == reflect.Map:
		for _, key := range slices.Sorted(maps.Keys(object)) {
			c.check(object[key], t.Elem(), path+"."+key)
		}
	case isList && t.Kind() == reflect.Slice:
		for i, entry := range list {
			c.check(entry, t.Elem(), path+"["+strconv.Itoa(i)+"]")
		}
	default:
		c.checkScalar(value, t, path)
	}
}

func (c *fieldChecker) checkStruct(object map[string]any, t reflect.Type, path string) {
	fields := jsonFields(t)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		child := strings.TrimPrefix(path+"."+name, ".")
		if field, known := fields[name]; known {
			c.check(object[name], field, child)
		} else if len(c.unknown) <= maxErrors && !strings.HasPrefix(path, "status") {
			nearest := advice.Nearest(name, slices.Sorted(maps.Keys(fields)))
			c.unknown = append(c.unknown, flaw{
				message: fmt.Sprintf("unknown field %q", child),
				fix:     lo.Ternary(nearest == "", "remove it, or check its indentation", "did you mean "+nearest+"?"),
			})
		}
	}
}

// checkScalar reports a value of the wrong type. The message omits the value, which may be a password in an environment
// variable.
func (c *fieldChecker) checkScalar(value any, t reflect.Type, path string) {
	is, want := shapeOf(reflect.TypeOf(value)), shapeOf(t)
	text, quoted := value.(string)
	switch whole, isWhole := value.(int64); {
	case isWhole && reflect.Zero(t).CanInt() && t.OverflowInt(whole):
		c.refuse(path, "too large", fmt.Sprintf("a whole number of %d bits", t.Bits()), "")
	case is == want, isWhole && want == shapeNumber:
	case quoted && (want == shapeWhole || want == shapeNumber || want == shapeBool):
		var bare any
		fits := json.Unmarshal([]byte(text), &bare) == nil && bare != nil && (shapeOf(reflect.TypeOf(bare)) == shapeBool) == (want == shapeBool)
		c.refuse(path, is, want, lo.Ternary(fits, "remove the quotes", ""))
	default:
		c.refuse(path, is, want, lo.Ternary(want == shapeString && is != shapeList && is != shapeMap, "put it in quotes", ""))
	}
}

func (c *fieldChecker) checkByDecoding(value any, t reflect.Type, path string) {
	want, described := forms[t]
	if !described {
		return
	}
	encoded, err := json.Marshal(value)
	slow := t == reflect.TypeFor[resource.Quantity]() && (len(encoded) > longestQuantity || hugeExponent.Match(encoded))
	if err != nil || slow || json.Unmarshal(encoded, reflect.New(t).Interface()) != nil {
		is := shapeOf(reflect.TypeOf(value))
		c.refuse(path, lo.Ternary(is == shapeMap || is == shapeList || len(encoded) > longestQuantity, is, string(encoded)), want, "")
	}
}

const (
	shapeString = "a string"
	shapeBool   = "a boolean"
	shapeWhole  = "a whole number"
	shapeNumber = "a decimal number"
	shapeList   = "a list"
	shapeMap    = "a map"
)

func shapeOf(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String, t == reflect.TypeFor[[]byte]():
		return shapeString
	case t.Kind() == reflect.Bool:
		return shapeBool
	case zero.CanInt(), zero.CanUint():
		return shapeWhole
	case zero.CanFloat():
		return shapeNumber
	case t.Kind() == reflect.Slice:
		return shapeList
	default:
		return shapeMap
	}
}

var jsonFieldCache sync.Map

// jsonFields returns the types of a struct's fields by their names in JSON.
func jsonFields(t reflect.Type) map[string]reflect.Type {
	if cached, ok := jsonFieldCache.Load(t); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, jsonFields(field.Type))
		case name != "-" && field.IsExported():
			fields[lo.CoalesceOrEmpty(name, field.Name)] = field.Type
		}
	}
	jsonFieldCache.Store(t, fields)
	return fields
}
