package mistakes

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// place is a map of labels or annotations on a kind of object.
type place struct{ kind, field string }

var (
	poolAnnotations = place{"NodePool", "metadata.annotations"}
	nodeAnnotations = place{"NodePool", "spec.template.metadata.annotations"}
)

// annotation is one that users set. Under any other key, or in any other place, it silently does nothing.
type annotation struct {
	key   string
	place place
	// synonyms matches other names with the same meaning, in lower case and without punctuation.
	synonyms *regexp.Regexp
	// onlyTrue is set if any value but "true" is ignored.
	onlyTrue bool
	// consequence says what happens if the annotation is ignored.
	consequence string
}

var (
	mentionsMoney = regexp.MustCompile(`cost|spend|price`)
	punctuation   = strings.NewReplacer("-", "", "_", "", ".", "")

	spendCap = annotation{
		key: v1alpha1.AnnotationMaxHourlyCost, place: poolAnnotations, consequence: "it caps nothing",
		synonyms: mentionsMoney,
	}
	awakeUntil = annotation{
		key: v1alpha1.AnnotationAwakeUntil, place: poolAnnotations, consequence: "it wakes nothing",
		synonyms: regexp.MustCompile(`wake.*til`),
	}
	awake = annotation{
		key: v1alpha1.AnnotationAwake, place: poolAnnotations, consequence: "the pool never sleeps",
		synonyms: regexp.MustCompile(`timetable|sleep|^schedule$`),
	}
	doNotDisrupt = annotation{
		key: karpv1.DoNotDisruptAnnotationKey, place: nodeAnnotations, onlyTrue: true, consequence: "it protects no node",
		synonyms: regexp.MustCompile(`^(donot|dont|no)(disrupt|evict|consolidat)`),
	}
	doNotRepair = annotation{
		key: karpv1.DoNotRepairAnnotationKey, place: nodeAnnotations, onlyTrue: true, consequence: "it stops no repair",
		synonyms: regexp.MustCompile(`^(dont|no)repair`),
	}
)

func (a annotation) fix() string {
	return fmt.Sprintf("set %s in the %s's %s", a.key, a.place.kind, a.place.field)
}

// resembles reports whether a key is the annotation's, or was meant to be. A key in another tool's domain is not,
// unless it has the very name of the spend cap, which no other tool uses.
func (a annotation) resembles(key string) bool {
	domain, name, qualified := strings.Cut(strings.ToLower(key), "/")
	if !qualified {
		domain, name = "", domain
	}
	_, realName, _ := strings.Cut(a.key, "/")
	name = punctuation.Replace(name)
	realName = punctuation.Replace(realName)
	switch {
	case isKarpentersDomain(domain):
		return isNear(name, realName) || a.synonyms.MatchString(name)
	case !qualified:
		// The second form is for a dot in place of the slash.
		const shortest = 8 // Many a plain word is near a shorter name.
		return name == realName || (len(realName) >= shortest && (isNear(name, realName) || strings.HasSuffix(name, realName)))
	default:
		return a.key == v1alpha1.AnnotationMaxHourlyCost && name == realName
	}
}

func isKarpentersDomain(domain string) bool {
	return strings.Contains(domain, "karpenter") || isNear(domain, "karpenter.sh") || resemblesGroup(domain)
}

func isNear(text, right string) bool {
	return len(text) <= maxKeyLength && levenshtein.ComputeDistance(text, right) <= 2
}

func resembledAnnotation(key string) (annotation, bool) {
	return lo.Find([]annotation{spendCap, awakeUntil, awake, doNotDisrupt, doNotRepair}, func(a annotation) bool {
		return a.resembles(key)
	})
}

func ignoredInPool(pool *karpv1.NodePool) []Mistake {
	template := &pool.Spec.Template
	return slices.Concat(
		ignoredKeys(poolAnnotations, pool.Annotations),
		ignoredKeys(place{"NodePool", "metadata.labels"}, pool.Labels),
		ignoredKeys(nodeAnnotations, template.Annotations),
		ignoredKeys(place{"NodePool", "spec.template.metadata.labels"}, template.Labels),
	)
}

// OnClass finds annotations and labels on a NodeClass that belong on its NodePools. They do not make it unready.
func OnClass(class *v1alpha1.UpCloudNodeClass) []Mistake {
	const kind = "NodeClass"
	serverLabels := lo.MapValues(class.Spec.Labels, func(value v1alpha1.LabelValue, _ string) string { return string(value) })
	return slices.Concat(
		ignoredKeys(place{kind, "metadata.annotations"}, class.Annotations),
		ignoredKeys(place{kind, "metadata.labels"}, class.Labels),
		ignoredKeys(place{kind, "spec.labels"}, serverLabels),
	)
}

func ignoredKeys(where place, values map[string]string) []Mistake {
	var found []Mistake
	for _, key := range slices.Sorted(maps.Keys(values)) {
		meant, resembles := resembledAnnotation(key)
		switch {
		case !resembles:
		case key != meant.key || where != meant.place:
			cause := fmt.Sprintf("%s: Karpenter does not read %.100q on this part of a %s, so %s",
				where.field, key, where.kind, meant.consequence)
			found = append(found, Mistake{IgnoredAnnotation, cause, meant.fix()})
		case meant.onlyTrue && values[key] != "true" && values[key] != "false":
			cause := fmt.Sprintf("%s: %s is %.63q, so %s", where.field, key, values[key], meant.consequence)
			found = append(found, Mistake{IgnoredAnnotation, cause, `write "true"`})
		}
	}
	return found
}

// InWorkload finds a do-not-disrupt annotation that was meant for a workload's pods, and that they do not get.
func InWorkload(workload metav1.Object) []Mistake {
	pod, field := podMetadata(workload)
	if pod == nil || pod.Annotations[doNotDisrupt.key] != "" {
		return nil
	}
	for _, values := range []map[string]string{pod.Annotations, pod.Labels, workload.GetAnnotations(), workload.GetLabels()} {
		keys := slices.Sorted(maps.Keys(values))
		if i := slices.IndexFunc(keys, doNotDisrupt.resembles); i >= 0 && values[keys[i]] != "false" {
			return []Mistake{{
				Reason: IgnoredAnnotation,
				Cause:  fmt.Sprintf("%.100q is misspelt or misplaced, so it protects no pod", keys[i]),
				Fix:    fmt.Sprintf("set %s in %s.annotations", doNotDisrupt.key, field),
			}}
		}
	}
	return nil
}

// podMetadata returns nil for an object that makes no pods that Karpenter would move.
func podMetadata(object metav1.Object) (metadata *metav1.ObjectMeta, field string) {
	const template = "spec.template.metadata"
	switch o := object.(type) {
	case *corev1.Pod:
		return &o.ObjectMeta, "metadata"
	case *appsv1.Deployment:
		return &o.Spec.Template.ObjectMeta, template
	case *appsv1.StatefulSet:
		return &o.Spec.Template.ObjectMeta, template
	case *appsv1.ReplicaSet:
		return &o.Spec.Template.ObjectMeta, template
	case *batchv1.Job:
		return &o.Spec.Template.ObjectMeta, template
	case *batchv1.CronJob:
		return &o.Spec.JobTemplate.Spec.Template.ObjectMeta, "spec.jobTemplate." + template
	default:
		return nil, ""
	}
}
