package mistakes

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	awsGroup = "karpenter.k8s.aws"
	// maxKeyLength is the longest label key that Kubernetes allows.
	maxKeyLength = 253 + 1 + 63
)

// labelSynonyms maps AWS's label names and other synonyms, without their "instance-" prefix, to our labels. AWS's other
// labels, such as instance-generation, have no equivalent in UpCloud's plans.
var labelSynonyms = map[string]string{
	"category":                 v1alpha1.LabelInstanceFamily,
	"size":                     v1alpha1.LabelInstanceCPU,
	"cores":                    v1alpha1.LabelInstanceCPU,
	"ram":                      v1alpha1.LabelInstanceMemory,
	"mem":                      v1alpha1.LabelInstanceMemory,
	"local-nvme":               v1alpha1.LabelInstanceStorageSize,
	"ebs-bandwidth":            v1alpha1.LabelInstanceStorageTier,
	"gpu":                      v1alpha1.LabelInstanceGPUCount,
	"gpu-name":                 v1alpha1.LabelInstanceGPUModel,
	"gpu-manufacturer":         v1alpha1.LabelInstanceGPUModel,
	"gpu-memory":               v1alpha1.LabelInstanceGPUModel,
	"accelerator-count":        v1alpha1.LabelInstanceGPUCount,
	"accelerator-name":         v1alpha1.LabelInstanceGPUModel,
	"accelerator-manufacturer": v1alpha1.LabelInstanceGPUModel,
	"plan":                     corev1.LabelInstanceTypeStable,
	"zone-id":                  corev1.LabelTopologyZone,
	"ec2nodeclass":             v1alpha1.LabelNodeClass,
}

type requirement = karpv1.NodeSelectorRequirementWithMinValues

// labelUse is a requirement of a pool, or a label of its template, which core treats as a requirement too.
type labelUse struct {
	requirement
	field string
	// isLabel is true for a label of the template.
	isLabel bool
}

func labelUses(pool *karpv1.NodePool) []labelUse {
	var uses []labelUse
	for i, given := range pool.Spec.Template.Spec.Requirements {
		uses = append(uses, labelUse{given, fmt.Sprintf("spec.template.spec.requirements[%d]", i), false})
	}
	labels := pool.Spec.Template.Labels
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		label := requirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{labels[key]}}
		uses = append(uses, labelUse{label, "spec.template.metadata.labels", true})
	}
	return uses
}

func unknownLabels(uses []labelUse) []Mistake {
	var found []Mistake
	for _, use := range uses {
		fix, mistaken := LabelFix(use.Key)
		// For an annotation that was written as a label, ignoredInPool has a better fix.
		if _, isAnnotation := resembledAnnotation(use.Key); !mistaken || (isAnnotation && use.isLabel) {
			continue
		}
		effect := "it rules out no plan, and nodes get a made-up value"
		switch {
		case use.isLabel:
			effect = "nodes get it whatever their plan"
		case use.Operator == corev1.NodeSelectorOpDoesNotExist:
			effect = "it rules out no plan"
		}
		cause := fmt.Sprintf("%s: UpCloud's plans have no label %s, so %s", use.field, use.Key, effect)
		found = append(found, Mistake{UnknownLabel, cause, fix})
	}
	return found
}

// LabelFix says what to write in place of a label that NearestLabel finds mistaken.
func LabelFix(key string) (fix string, mistaken bool) {
	nearest, mistaken := NearestLabel(key)
	switch {
	case !mistaken:
		return "", false
	case nearest != "":
		return "use " + nearest + ", with values from `controller plans`", true
	default:
		return "remove it, or use one of " + strings.Join(lo.Filter(realLabels(), func(label string, _ int) bool {
			return karpv1.GetLabelDomain(label) == v1alpha1.Group && label != v1alpha1.LabelNodeClass
		}), ", "), true
	}
}

// NearestLabel tells whether a key looks like a label that describes a node's plan but is none: it is misspelt, or it is
// AWS's. It also returns the real label that was most likely meant, or "" if there is none. A real label and a user's
// own label are not mistaken.
func NearestLabel(key string) (nearest string, mistaken bool) {
	known := realLabels()
	domain, name, qualified := strings.Cut(strings.ToLower(key), "/")
	if !qualified || len(key) > maxKeyLength || slices.Contains(known, key) || lo.HasKey(karpv1.NormalizedLabels, key) {
		return "", false
	}
	// Every label in our domain, a misspelling of it, or one of AWS's is meant to describe a plan.
	if resemblesGroup(domain) || domain == awsGroup || domain == "topology.k8s.aws" {
		byName := lo.Assign(labelSynonyms, lo.KeyBy(known, shortName))
		return byName[advice.Nearest(shortName(key), slices.Sorted(maps.Keys(byName)))], true
	}
	// Other domains, including Kubernetes's, have many valid labels that we do not know. So only a near miss of a known
	// label, or its name under the wrong domain, is a mistake.
	return lo.Find(known, func(label string) bool {
		_, realName, _ := strings.Cut(label, "/")
		misplaced := name == realName && (strings.HasSuffix(domain, "kubernetes.io") || domain == "karpenter.sh")
		return misplaced || levenshtein.ComputeDistance(domain+"/"+name, label) <= min(len(realName)/3, 2)
	})
}

func realLabels() []string {
	return slices.Sorted(slices.Values(append(karpv1.WellKnownLabels.UnsortedList(), v1alpha1.LabelNodeClass)))
}

func resemblesGroup(domain string) bool {
	hasBothNames := strings.Contains(domain, "karpenter") && strings.Contains(domain, "upcloud")
	return hasBothNames || (len(domain) <= maxKeyLength && levenshtein.ComputeDistance(domain, v1alpha1.Group) <= 3)
}

// shortName drops a label's domain and its "instance-" prefix. Most labels share those, which would make any two of
// them look alike.
func shortName(key string) string {
	_, name, _ := strings.Cut(strings.ToLower(key), "/")
	first, rest, found := strings.Cut(strings.ReplaceAll(name, "_", "-"), "-")
	if found && advice.Nearest(first, []string{"instance"}) != "" {
		return rest
	}
	return strings.TrimPrefix(name, "instance")
}

// excludedOnUKS finds the label that keeps nodes out of load balancers. The cloud controller manager's sample
// nodeScopeSelector leaves such Nodes out, and it takes a Node outside its selector for one whose server is gone. On UKS
// the user can neither read nor change that selector.
func excludedOnUKS(uses []labelUse, class *v1alpha1.UpCloudNodeClass) []Mistake {
	if class == nil || class.Spec.UKS() == nil {
		return nil
	}
	var found []Mistake
	for _, use := range uses {
		if use.Key == corev1.LabelNodeExcludeBalancers && use.Operator != corev1.NodeSelectorOpDoesNotExist {
			found = append(found, Mistake{
				Reason: ExcludedFromLoadBalancers,
				Cause: use.field + ": UKS's cloud controller manager may delete a Node that has " + use.Key +
					" while it boots, and another server is then bought",
				Fix: "remove the label, and choose a load balancer's members with the Service's node selector: " +
					"docs/recipes/web.md#several-zones",
			})
		}
	}
	return found
}
