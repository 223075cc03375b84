package commands

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/crds"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/internal/bounded"
)

const (
	// maxFileSize is more than the API server takes in one request.
	maxFileSize = 4 << 20
	maxErrors   = 20
)

// manifests are the objects of a file that render has a use for.
type manifests struct {
	classes []*v1alpha1.UpCloudNodeClass
	pools   []*karpv1.NodePool
}

// readYAML reads a file, or with "-" standard input, if it is small enough to decode.
func readYAML(path string) ([]byte, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil { //nolint:gosec // the user names the file
			return nil, err
		}
		defer file.Close()
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileSize {
		return nil, fmt.Errorf("%s is over the limit of %d bytes; give only the NodeClass and the NodePool", path, maxFileSize)
	}
	if err := bounded.YAML(string(data), 4*maxFileSize); err != nil {
		return nil, fmt.Errorf("%s, %w", path, err)
	}
	return data, nil
}

// readManifests reads YAML or JSON.
func readManifests(ctx context.Context, path string) (*manifests, error) {
	data, err := readYAML(path)
	if err != nil {
		return nil, err
	}
	m, decoder := &manifests{}, yaml.NewYAMLToJSONDecoder(bytes.NewReader(data))
	for document := 1; ; document++ {
		// Unstructured's own decoder would quote a faulty document, which may be a Secret.
		raw, object := runtime.RawExtension{}, &unstructured.Unstructured{}
		err := decoder.Decode(&raw)
		if len(raw.Raw) > 0 {
			err = json.Unmarshal(raw.Raw, &object.Object)
		}
		switch {
		case errors.Is(err, io.EOF):
			return m, nil
		case err != nil || object.Object == nil:
		case object.GetKind() == "":
			err = errors.New("it has no kind")
		case object.GetKind() == v1alpha1.Kind:
			m.classes = append(m.classes, &v1alpha1.UpCloudNodeClass{})
			// The schema's validator takes quadratic time over a long list of faulty entries.
			if err = bounded.Spec(object.Object["spec"]); err == nil {
				err = admit(ctx, object, m.classes[len(m.classes)-1])
			}
		case object.GetKind() == "NodePool":
			m.pools = append(m.pools, &karpv1.NodePool{})
			err = admit(ctx, object, m.pools[len(m.pools)-1])
		}
		if err != nil {
			return nil, fmt.Errorf("%s, document %d: %w", path, document, err)
		}
	}
}

// admit applies the CRD's defaults and rules, as the API server would, since the providers rely on them.
func admit(ctx context.Context, object *unstructured.Unstructured, into runtime.Object) error {
	props, err := schemaOf(object)
	if err != nil {
		return err
	}
	structural, err := schema.NewStructural(props)
	if err != nil {
		return err
	}
	validator, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		return err
	}
	// The file may have been saved from a cluster.
	delete(object.Object, "status")
	object.SetUID("")
	if object.GetName() == "" {
		return errors.New("metadata.name is not set")
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, structural)
	defaulting.Default(object.Object, structural)
	invalid := append(validation.ValidateCustomResource(nil, object.Object, validator), listtype.ValidateListSetsAndMaps(nil, structural, object.Object)...)
	if len(invalid) == 0 {
		invalid, _ = cel.NewValidator(structural, true, celconfig.PerCallLimit).Validate(ctx, nil, structural, object.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	return errors.Join(invalid[:min(len(invalid), maxErrors)].ToAggregate(), runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, into, true))
}

func schemaOf(object *unstructured.Unstructured) (*apiextensions.JSONSchemaProps, error) {
	all, err := crds.All()
	if err != nil {
		return nil, err
	}
	crd, _ := lo.Find(all, func(crd *apiextensionsv1.CustomResourceDefinition) bool {
		return crd.Spec.Names.Kind == object.GetKind()
	})
	version := crd.Spec.Versions[0]
	if want := crd.Spec.Group + "/" + version.Name; object.GetAPIVersion() != want {
		return nil, fmt.Errorf("apiVersion is %q, and must be %s", object.GetAPIVersion(), want)
	}
	props := &apiextensions.JSONSchemaProps{}
	return props, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(version.Schema.OpenAPIV3Schema, props, nil)
}
