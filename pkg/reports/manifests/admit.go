package manifests

import (
	"context"
	"errors"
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

// rulesByKind compiles the rules once, however many objects there are. The CRDs are part of the build, so that cannot fail.
var rulesByKind = sync.OnceValue(func() map[string]crdRules {
	byKind := map[string]crdRules{}
	for _, crd := range crds.All() {
		if !IsKarpenterKind(crd.Spec.Names.Kind) {
			continue
		}
		versioned, props := crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &apiextensions.JSONSchemaProps{}
		lo.Must0(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(versioned, props, nil))
		structural := lo.Must(schema.NewStructural(props))
		validator, _ := lo.Must2(validation.NewSchemaValidator(props))
		byKind[crd.Spec.Names.Kind] = crdRules{structural, validator, cel.NewValidator(structural, true, celconfig.PerCallLimit)}
	}
	return byKind
})

// AdmitClass returns the errors for which the API server would reject a class, or nil.
func AdmitClass(ctx context.Context, class *v1alpha1.UpCloudNodeClass) error {
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(class)
	if err != nil {
		return err
	}
	_, flaws := admit(ctx, &unstructured.Unstructured{Object: object}, &v1alpha1.UpCloudNodeClass{})
	return errors.Join(lo.Map(flaws, func(f Flaw, _ int) error { return errors.New(f.Message) })...)
}

// admit applies the CRD's defaults and rules, as the API server would, since the providers rely on them. It returns the
// object unless a value has the wrong type, so that a faulty one can be checked further.
func admit(ctx context.Context, object *unstructured.Unstructured, into client.Object) (client.Object, []Flaw) {
	if object.GetKind() == v1alpha1.Kind {
		if err := sizelimit.Spec(object.Object["spec"]); err != nil {
			return nil, []Flaw{{Message: err.Error()}}
		}
	}
	// The file may have been saved from a cluster. The API server ignores the namespace of these kinds.
	delete(object.Object, "status")
	for _, name := range []string{"uid", "namespace", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", name)
	}
	fields := checkFields("", object.Object, reflect.TypeOf(into))
	flaws := fields.flaws(false)
	if fields.values > maxValues && object.GetKind() != v1alpha1.Kind {
		message := fmt.Sprintf("it has %d values, over the limit of %d", fields.values, maxValues)
		return nil, []Flaw{{Message: message, Fix: "shorten its lists"}}
	}
	invalid := rulesByKind()[object.GetKind()].validate(ctx, object, len(fields.mistyped) == 0)
	for _, err := range invalid {
		if _, reported := fields.mistyped[err.Field]; !reported {
			flaws = append(flaws, Flaw{Message: describeInvalid(err), breaksRule: true})
		}
	}
	return fields.decode(object, into, flaws)
}

func (r crdRules) validate(ctx context.Context, object *unstructured.Unstructured, wellTyped bool) field.ErrorList {
	pruning.Prune(object.Object, r.structural, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, r.structural)
	defaulting.Default(object.Object, r.structural)
	invalid := validation.ValidateCustomResource(nil, object.Object, r.schema)
	invalid = append(invalid, listtype.ValidateListSetsAndMaps(nil, r.structural, object.Object)...)
	// As in the API server, these faults keep the CEL rules from running, since the rules assume there are none.
	blocking := []field.ErrorType{
		field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid,
	}
	if wellTyped && !slices.ContainsFunc(invalid, func(err *field.Error) bool { return slices.Contains(blocking, err.Type) }) {
		broken, _ := r.cel.Validate(ctx, nil, r.structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
		invalid = append(invalid, broken...)
	}
	inMetadata := metavalidation.ValidateObjectMetaAccessor(object, false, metavalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	invalid = append(invalid, inMetadata...)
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
