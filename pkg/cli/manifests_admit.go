package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	metavalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// maxValues limits a NodePool or a NodeOverlay. The schema's validator takes quadratic time over many faulty values.
const maxValues = 10_000

// crdRules are the validators that the API server applies to the objects of one CRD.
type crdRules struct {
	structural *schema.Structural
	schema     validation.SchemaValidator
	cel        *cel.Validator
}

// rulesByKind compiles the rules once, however many objects there are.
var rulesByKind = sync.OnceValues(func() (map[string]crdRules, error) {
	all, err := crds.All()
	if err != nil {
		return nil, err
	}
	byKind := map[string]crdRules{}
	for _, crd := range all {
		if !isKarpenters(crd.Spec.Names.Kind) {
			continue
		}
		props, rules := &apiextensions.JSONSchemaProps{}, crdRules{}
		if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, props, nil); err != nil {
			return nil, err
		}
		if rules.structural, err = schema.NewStructural(props); err != nil {
			return nil, err
		}
		if rules.schema, _, err = validation.NewSchemaValidator(props); err != nil {
			return nil, err
		}
		rules.cel = cel.NewValidator(rules.structural, true, celconfig.PerCallLimit)
		byKind[crd.Spec.Names.Kind] = rules
	}
	return byKind, nil
})

// admit applies the CRD's defaults and rules, as the API server would, since the providers rely on them. It returns the
// object unless a value has the wrong type, so that a faulty one can be checked further.
func admit(ctx context.Context, object *unstructured.Unstructured, into client.Object) (client.Object, []flaw) {
	byKind, err := rulesByKind()
	if err == nil && object.GetKind() == v1alpha1.Kind {
		err = sizelimit.Spec(object.Object["spec"])
	}
	if err != nil {
		return nil, []flaw{{message: err.Error()}}
	}
	// The file may have been saved from a cluster. The API server ignores the namespace of these kinds.
	delete(object.Object, "status")
	for _, name := range []string{"uid", "namespace", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	fields := fieldChecker{}
	fields.check(object.Object, reflect.TypeOf(into), "")
	flaws := fields.flaws(false)
	if fields.values > maxValues && object.GetKind() != v1alpha1.Kind {
		return nil, []flaw{{message: fmt.Sprintf("it has %d values, over the limit of %d", fields.values, maxValues), fix: "shorten its lists"}}
	}
	invalid := byKind[object.GetKind()].validate(ctx, object, len(fields.mistyped) == 0)
	for _, err := range invalid {
		if _, reported := fields.mistyped[err.Field]; !reported {
			flaws = append(flaws, flaw{message: describeInvalid(err), breaksRule: true})
		}
	}
	if len(fields.mistyped) > 0 {
		return nil, flaws
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, into); err != nil {
		return nil, append(flaws, flaw{message: err.Error()})
	}
	return into, flaws
}

func (r crdRules) validate(ctx context.Context, object *unstructured.Unstructured, wellTyped bool) field.ErrorList {
	pruning.Prune(object.Object, r.structural, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, r.structural)
	defaulting.Default(object.Object, r.structural)
	invalid := append(validation.ValidateCustomResource(nil, object.Object, r.schema), listtype.ValidateListSetsAndMaps(nil, r.structural, object.Object)...)
	// As in the API server, these faults keep the CEL rules from running, since the rules assume there are none.
	blocking := []field.ErrorType{field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid}
	if wellTyped && !slices.ContainsFunc(invalid, func(err *field.Error) bool { return slices.Contains(blocking, err.Type) }) {
		broken, _ := r.cel.Validate(ctx, nil, r.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
		invalid = append(invalid, broken...)
	}
	invalid = append(invalid, metavalidation.ValidateObjectMetaAccessor(object, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))...)
	// The validators go through maps, so their order is random.
	slices.SortStableFunc(invalid, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return lo.UniqBy(invalid, describeInvalid)
}

// describeInvalid leaves out a value that is a whole map or list, which may hold user data.
func describeInvalid(err *field.Error) string {
	short := *err
	switch err.BadValue.(type) {
	case map[string]any, []any:
		short.BadValue = field.OmitValueType{}
	}
	return strings.TrimPrefix(short.Error(), "<nil>: ")
}
