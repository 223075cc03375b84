package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	maxErrors = 20

	kindNodePool    = "NodePool"
	kindNodeOverlay = "NodeOverlay"
)

// apiVersions has the right apiVersion for each kind in which a mistyped kind or apiVersion is reported, rather than
// the object being silently ignored.
var apiVersions = map[string]string{
	v1alpha1.Kind: v1alpha1.Group + "/v1alpha1", kindNodePool: "karpenter.sh/v1", kindNodeOverlay: "karpenter.sh/v1alpha1",
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1",
	"Job": "batch/v1", "CronJob": "batch/v1", "Pod": "v1", "PodDisruptionBudget": "policy/v1",
}

// manifests are the objects of the files given with -f. Of two with one name the later counts, as with kubectl apply.
type manifests struct {
	classes []*v1alpha1.UpCloudNodeClass
	pools   []*karpv1.NodePool
	// others are NodeOverlays and the kinds of Kubernetes itself, apart from Secrets and ConfigMaps.
	others []client.Object

	// foreign are the kinds of other projects' objects, which were ignored.
	foreign []string

	flaws []flaw
	// refused are the objects that could be decoded, but break a rule of their CRD. Most code assumes that those rules
	// hold, and must not be given these objects.
	refused []client.Object
	// documents counts the objects of every kind.
	documents int
	// all holds the objects in the order they were read, until sort puts them in the lists above.
	all     []client.Object
	origins map[client.Object]origin
}

// origin says where an object came from. Only the file is always known.
type origin struct {
	file, kind, name string
	document         int
}

func (o origin) String() string {
	switch {
	case o.kind != "" && o.name != "":
		return fmt.Sprintf("%s, %s %s", o.file, o.kind, o.name)
	case o.document > 0:
		return fmt.Sprintf("%s, document %d", o.file, o.document)
	}
	return o.file
}

// flaw is something wrong in a file.
type flaw struct {
	origin
	message, fix string
	// doubt marks a flaw that kubectl may accept, such as an unknown field or a duplicate object.
	doubt bool
	// breaksRule marks a value of the right type that the CRD refuses.
	breaksRule bool
}

// fileOf names the file that an object came from, or is empty if it came from none.
func (m *manifests) fileOf(object client.Object) string { return m.origins[object].file }

// reportFlaws prints the flaws that are only doubts to standard error, and returns the others as one error.
func reportFlaws(in *invocation, flaws []flaw) error {
	lines := func(doubts bool) []string {
		all := lo.FilterMap(flaws, func(f flaw, _ int) (string, bool) {
			return printable(sizelimit.Message(fmt.Sprintf("%s: %s", f.origin, strings.Join(lo.Compact([]string{f.message, f.fix}), "; ")))), f.doubt == doubts
		})
		if len(all) > maxErrors {
			return append(all[:maxErrors], fmt.Sprintf("and %d more", len(all)-maxErrors))
		}
		return all
	}
	for _, line := range lines(true) {
		in.note("%s", line)
	}
	if faulty := lines(false); len(faulty) > 0 {
		return errors.New(strings.Join(faulty, "\n"))
	}
	return nil
}

// documentTracker records the number and the JSON of the current document. It is passed to kubectl's stream visitor as
// a validator, which the visitor calls before it decodes each document.
type documentTracker struct {
	number int
	json   []byte
}

func (t *documentTracker) ValidateBytes(data []byte) error {
	t.number, t.json = t.number+1, data
	return nil
}

// quotedText matches the YAML decoder's errors that go on to quote the document, which may be a Secret.
var quotedText = regexp.MustCompile(`(?s)(anchor|map key|cannot decode|document separator)\b.*`)

// decode reads YAML or JSON with kubectl's visitors.
func (m *manifests) decode(ctx context.Context, file, text string) {
	mapper, document := resource.NewLocalBuilder().Unstructured().Mapper(), &documentTracker{}
	err := resource.NewStreamVisitor(strings.NewReader(text), mapper, file, document).Visit(func(info *resource.Info, err error) error {
		from := origin{file: file, document: document.number}
		if err != nil {
			// The error may quote the document, which may be a Secret.
			m.explain(ctx, from, document.json)
			return ctx.Err()
		}
		err = resource.NewFlattenListVisitor(info, unstructuredscheme.NewUnstructuredObjectTyper(), mapper).Visit(func(item *resource.Info, _ error) error {
			if object, ok := item.Object.(*unstructured.Unstructured); ok && ctx.Err() == nil {
				m.add(ctx, from, object)
			}
			return nil
		})
		if err != nil {
			m.flaws = append(m.flaws, flaw{origin: from, message: "not every item of the list is an object with a kind and an apiVersion"})
		}
		return ctx.Err()
	})
	if err != nil {
		m.flaws = append(m.flaws, flaw{
			origin: origin{file: file, document: document.number + 1}, message: quotedText.ReplaceAllString(err.Error(), "$1"),
			fix: "correct the syntax, and quote a value that starts with *, & or {; lines are counted from the start of the document",
		})
	}
}

// explain adds the flaws that say why kubectl cannot decode a document.
func (m *manifests) explain(ctx context.Context, from origin, document []byte) {
	object, before := &unstructured.Unstructured{}, len(m.flaws)
	if json.Unmarshal(document, &object.Object) == nil {
		m.add(ctx, from, object)
	}
	if !slices.ContainsFunc(m.flaws[before:], func(f flaw) bool { return !f.doubt }) {
		m.flaws = append(m.flaws, flaw{origin: from, message: "it is not a Kubernetes object", fix: "give it an apiVersion, a kind and well-formed metadata"})
	}
}

func (m *manifests) add(ctx context.Context, from origin, object *unstructured.Unstructured) {
	m.documents++
	from.kind, from.name = object.GetKind(), object.GetName()
	if namespace := object.GetNamespace(); namespace != "" && from.name != "" && !isKarpenters(from.kind) {
		from.name = namespace + "/" + from.name
	}
	typed, flaws := convert(ctx, object)
	refused := slices.ContainsFunc(flaws, func(f flaw) bool { return f.breaksRule })
	if len(flaws) > maxErrors {
		flaws = append(flaws[:maxErrors], flaw{message: "it has more faults than these", doubt: lo.EveryBy(flaws, func(f flaw) bool { return f.doubt })})
	}
	for _, f := range flaws {
		f.origin = from
		m.flaws = append(m.flaws, f)
	}
	switch kind := object.GroupVersionKind(); {
	case typed == nil:
		if !scheme.Scheme.Recognizes(kind) && !strings.HasSuffix(kind.Group, ".k8s.io") {
			m.foreign = append(m.foreign, kind.Kind)
		}
	case refused:
		m.refused, m.origins[typed] = append(m.refused, typed), from
	default:
		m.all, m.origins[typed] = append(m.all, typed), from
	}
}

func isKarpenters(kind string) bool {
	return kind == v1alpha1.Kind || kind == kindNodePool || kind == kindNodeOverlay
}

// convert returns the typed object and its flaws. The object is nil if it cannot be decoded, or if no subcommand uses
// its kind.
func convert(ctx context.Context, object *unstructured.Unstructured) (client.Object, []flaw) {
	if slip := misnamed(object); slip != nil {
		return nil, []flaw{*slip}
	}
	kind := object.GroupVersionKind()
	if apiVersions[kind.Kind] == object.GetAPIVersion() {
		switch kind.Kind {
		case v1alpha1.Kind:
			return admit(ctx, object, &v1alpha1.UpCloudNodeClass{})
		case kindNodePool:
			return admit(ctx, object, &karpv1.NodePool{})
		case kindNodeOverlay:
			return admit(ctx, object, &karpv1alpha1.NodeOverlay{})
		}
	}
	blank, _ := scheme.Scheme.New(kind)
	typed, known := blank.(client.Object)
	if !known || kind.Kind == "Secret" || kind.Kind == "ConfigMap" {
		fields := fieldChecker{}
		fields.check(object.Object["metadata"], reflect.TypeFor[metav1.ObjectMeta](), "metadata")
		return nil, fields.flaws(false)
	}
	fields := fieldChecker{}
	fields.check(object.Object, reflect.TypeOf(typed), "")
	// The object may come from a newer Kubernetes, so an unknown field is only a doubt.
	flaws := fields.flaws(true)
	if len(fields.mistyped) > 0 {
		return nil, flaws
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed); err != nil {
		return nil, append(flaws, flaw{message: err.Error()})
	}
	return typed, flaws
}

// misnamed finds a typo in the kind or the apiVersion. Another project's kind of the same name is not reported.
func misnamed(object *unstructured.Unstructured) *flaw {
	kind, version, gvk := object.GetKind(), object.GetAPIVersion(), object.GroupVersionKind()
	want, wanted := apiVersions[kind]
	switch {
	case kind == "":
		return &flaw{message: "it has no kind", fix: "add one, or leave the file out if it is not a manifest"}
	case version == want && wanted:
		return nil
	case wanted && (!strings.Contains(gvk.Group, ".") || advice.Nearest(gvk.Group, []string{"karpenter.sh", v1alpha1.Group}) != ""):
		return &flaw{message: fmt.Sprintf("apiVersion is %q, and must be %s", version, want)}
	case version == "":
		return &flaw{message: "it has no apiVersion"}
	case scheme.Scheme.Recognizes(gvk):
		return nil
	}
	siblings := slices.Sorted(maps.Keys(lo.PickByValues(apiVersions, []string{version})))
	if nearest := advice.Nearest(kind, siblings); nearest != "" {
		return &flaw{message: fmt.Sprintf("%s has no kind %q", version, kind), fix: "write " + nearest}
	}
	if gvk.Group == v1alpha1.Group {
		return &flaw{message: fmt.Sprintf("%s has no kind %q", version, kind), fix: "write " + v1alpha1.Kind}
	}
	return nil
}

// sort drops each object that a later one overwrites, and puts the rest in their lists.
func (m *manifests) sort() {
	key := func(object client.Object) string { return fmt.Sprintf("%T %s", object, m.origins[object].name) }
	last := lo.KeyBy(m.all, key)
	for _, object := range m.all {
		if winner := last[key(object)]; winner != object && object.GetName() != "" {
			m.flaws = append(m.flaws, flaw{
				origin: m.origins[object], doubt: true, fix: "remove or rename one of them",
				message: "it is defined again in " + m.fileOf(winner) + ", and only the later one counts",
			})
			continue
		}
		switch object := object.(type) {
		case *v1alpha1.UpCloudNodeClass:
			m.classes = append(m.classes, object)
		case *karpv1.NodePool:
			m.pools = append(m.pools, object)
		default:
			m.others = append(m.others, object)
		}
	}
	m.all = nil
}
