package crds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	coreoptions "sigs.k8s.io/karpenter/pkg/operator/options"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

func outdated(format string, args ...any) error {
	const fix = "install or upgrade the karpenter-crd chart to this controller's version"
	return &advice.Error{Cause: fmt.Sprintf(format, args...), Fix: fix}
}

// Check finds CRDs that are missing, another provider's, or so old that the API server would drop fields that this
// build writes. A newer CRD is fine, so that the controller can be rolled back.
func Check(ctx context.Context, restConfig *rest.Config, gates coreoptions.FeatureGates) error {
	api, err := apiextensionsclient.NewForConfig(restConfig)
	if err != nil {
		return fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	var problems []error
	for _, want := range All() {
		kind := want.Spec.Names.Kind
		if (kind == "NodeOverlay" && !gates.NodeOverlay) || (kind == "CapacityBuffer" && !gates.CapacityBuffer) {
			continue
		}
		have, err := api.CustomResourceDefinitions().Get(ctx, want.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsForbidden(err):
			// Roles that were written for an earlier release do not allow the check.
		case apierrors.IsNotFound(err):
			problems = append(problems, outdated("CRD %s is not installed", want.Name))
		case err != nil:
			return fmt.Errorf("reaching Kubernetes at %s: %w", restConfig.Host, err)
		default:
			problems = append(problems, compareCRD(want, have))
		}
	}
	return errors.Join(problems...)
}

func compareCRD(want, have *apiextensionsv1.CustomResourceDefinition) error {
	storage := func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Storage }
	wantVersion, _ := lo.Find(want.Spec.Versions, storage)
	if stored, _ := lo.Find(have.Spec.Versions, storage); want.Spec.Group == v1alpha1.Group && stored.Name != wantVersion.Name {
		return &advice.Error{
			Cause: fmt.Sprintf("CRD %s is stored as %s, so it belongs to another Karpenter provider for UpCloud, with a different schema",
				want.Name, stored.Name),
			Fix: "remove that provider's nodes, controller and CRD, and then install the karpenter-crd chart",
		}
	}
	haveVersion, ok := lo.Find(have.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
		return v.Name == wantVersion.Name && v.Served
	})
	if !ok || haveVersion.Schema == nil {
		return outdated("CRD %s does not serve %s", want.Name, wantVersion.Name)
	}
	// The controller keeps the blocks in memory if the CRD drops them.
	delete(wantVersion.Schema.OpenAPIV3Schema.Properties["status"].Properties, "blocks")
	if field := missingField(wantVersion.Schema.OpenAPIV3Schema, haveVersion.Schema.OpenAPIV3Schema); field != "" {
		return outdated("CRD %s is out of date, as it lacks %s", want.Name, field)
	}
	return nil
}

// missingField returns the path of the first field that want has and have lacks, or "".
func missingField(want, have *apiextensionsv1.JSONSchemaProps) string {
	if want == nil || have == nil {
		return ""
	}
	if want.Items != nil && have.Items != nil {
		return missingField(want.Items.Schema, have.Items.Schema)
	}
	for _, name := range slices.Sorted(maps.Keys(want.Properties)) {
		child, ok := have.Properties[name]
		if !ok {
			return "." + name
		}
		if path := missingField(new(want.Properties[name]), &child); path != "" {
			return "." + name + path
		}
	}
	return ""
}
