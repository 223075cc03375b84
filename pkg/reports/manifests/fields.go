package manifests

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/typecheck"
)

// forms describes, for error messages, the values accepted by types that have their own UnmarshalJSON.
var forms = map[reflect.Type]string{
	reflect.TypeFor[resource.Quantity]():       "a quantity such as 500m, 2 or 4Gi",
	reflect.TypeFor[intstr.IntOrString]():      "a whole number or a string",
	reflect.TypeFor[metav1.Time]():             "a time such as 2026-01-02T15:04:05Z",
	reflect.TypeFor[metav1.Duration]():         "a duration such as 30s or 1h",
	reflect.TypeFor[karpv1.NillableDuration](): "a duration such as 30s or 1h, or Never",
}

// fieldReport is the result of comparing a document with its Go type.
type fieldReport struct {
	// mistyped is keyed by the path of the field.
	mistyped map[string]Flaw
	unknown  []Flaw
	// values counts the document's values.
	values int
}

func checkFields(path string, value any, want reflect.Type) *fieldReport {
	r := &fieldReport{mistyped: map[string]Flaw{}}
	walker := typecheck.Walker{Leaf: r.checkValue, Unknown: r.addUnknown}
	walker.Walk(path, value, want)
	r.values = walker.Visited
	return r
}

func (r *fieldReport) flaws(tolerateUnknown bool) []Flaw {
	flaws := lo.Map(slices.Sorted(maps.Keys(r.mistyped)), func(path string, _ int) Flaw { return r.mistyped[path] })
	for _, f := range r.unknown {
		f.Tolerated = tolerateUnknown
		flaws = append(flaws, f)
	}
	return flaws
}

// decode converts the object that was checked, and passes its flaws on. It returns no object if a value is mistyped.
func (r *fieldReport) decode(object *unstructured.Unstructured, into client.Object, flaws []Flaw) (client.Object, []Flaw) {
	if len(r.mistyped) > 0 {
		return nil, flaws
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
		return nil, append(flaws, Flaw{Message: err.Error()})
	}
	return into, flaws
}

func (r *fieldReport) addUnknown(path, key string, parent reflect.Type) {
	if len(r.unknown) > MaxFlaws || strings.HasPrefix(path, "status") {
		return
	}
	fix := "remove it, or check its indentation"
	if nearest := advice.Nearest(key, slices.Sorted(maps.Keys(typecheck.Fields(parent)))); nearest != "" {
		fix = "did you mean " + nearest + "?"
	}
	r.unknown = append(r.unknown, Flaw{Message: fmt.Sprintf("unknown field %q", typecheck.FieldPath(path, key)), Fix: fix})
}

func (r *fieldReport) checkValue(path string, value any, t reflect.Type) {
	form, hasForm := forms[t]
	unchecked := value == nil || (typecheck.DecodesItself(t) && !hasForm)
	if unchecked || len(r.mistyped) > MaxFlaws || typecheck.Fits(value, t) {
		return
	}
	// The message gives the shape of a value and not the value, which may be a password in an environment variable.
	is, want := shapeOf(reflect.TypeOf(value)), shapeOf(t)
	fix := ""
	switch {
	case hasForm:
		// A quantity, a time or a duration is no secret.
		want = form
		if encoded, _ := json.Marshal(value); is != shapeMap && is != shapeList && len(encoded) <= typecheck.LongestQuantity {
			is = string(encoded)
		}
	case is == shapeWhole && want == shapeWhole:
		is, want = "too large", fmt.Sprintf("a whole number of %d bits", t.Bits())
	case is == want:
		// The string is not base64, which the conversion reports.
		return
	default:
		fix = quotingFix(value, is, want)
	}
	r.mistyped[path] = Flaw{Message: fmt.Sprintf("%s is %s, and must be %s", path, is, want), Fix: fix}
}

// quotingFix says whether adding or removing quotes would give a value the wanted shape.
func quotingFix(value any, is, want string) string {
	if is == shapeList || is == shapeMap || want == shapeList || want == shapeMap {
		return ""
	}
	if want == shapeString {
		return "put it in quotes"
	}
	var bare any
	if text, quoted := value.(string); !quoted || json.Unmarshal([]byte(text), &bare) != nil || bare == nil {
		return ""
	}
	if _, isBool := bare.(bool); isBool != (want == shapeBool) {
		return ""
	}
	return "remove the quotes"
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
