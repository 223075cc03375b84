// Package manifests reads Kubernetes objects from files as kubectl does, and finds what the API server would refuse.
package manifests

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured/unstructuredscheme"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	karpv1alpha1 "sigs.k8s.io/karpenter/pkg/apis/v1alpha1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// MaxFlaws limits the flaws that are listed for one object, or in one message.
const MaxFlaws = 20

// The kinds of Karpenter core that manifests are checked for.
const (
	KindNodePool    = "NodePool"
	KindNodeOverlay = "NodeOverlay"
)

// apiVersions has the right apiVersion for each kind in which a mistyped kind or apiVersion is reported, rather than
// the object being silently ignored.
var apiVersions = map[string]string{
	v1alpha1.Kind: v1alpha1.Group + "/v1alpha1", KindNodePool: "karpenter.sh/v1", KindNodeOverlay: "karpenter.sh/v1alpha1",
	"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "ReplicaSet": "apps/v1",
	"Job": "batch/v1", "CronJob": "batch/v1", "Pod": "v1", "PodDisruptionBudget": "policy/v1",
}

// Set holds the objects of some files. Of two with one name the later counts, as with kubectl apply.
type Set struct {
	// Source names the files in a message.
	Source  string
	Classes []*v1alpha1.UpCloudNodeClass
	Pools   []*karpv1.NodePool
	// Others are NodeOverlays and the kinds of Kubernetes itself, apart from Secrets and ConfigMaps.
	Others []client.Object
	// Foreign are other projects' objects, as *unstructured.Unstructured.
	Foreign []client.Object
	// Refused are the objects that could be decoded, but break a rule of their CRD. Most code assumes that those rules
	// hold, and must not be given these objects.
	Refused []client.Object
	Flaws   []Flaw
	// Documents counts the objects of every kind.
	Documents int

	// all holds the objects in the order they were read, until sort puts them in the lists above.
	all     []client.Object
	origins map[client.Object]Origin
	// written has the JSON of each class and pool before its defaults.
	written map[client.Object][]byte
	secrets []*unstructured.Unstructured
}

// Origin says where an object came from. Only the file is always known.
type Origin struct {
	File, Kind, Name string
	document         int
}

func (o Origin) String() string {
	switch {
	case o.Kind != "" && o.Name != "":
		return fmt.Sprintf("%s, %s %s", o.File, o.Kind, o.Name)
	case o.document > 0:
		return fmt.Sprintf("%s, document %d", o.File, o.document)
	}
	return o.File
}

// Flaw is something wrong in a file.
type Flaw struct {
	Origin
	Message, Fix string
	// Tolerated marks a flaw that kubectl may accept, such as an unknown field or a duplicate object.
	Tolerated bool
	// breaksRule marks a value of the right type that the CRD refuses.
	breaksRule bool
}

// FileOf names the file that an object came from, or is empty if it came from none.
func (m *Set) FileOf(object client.Object) string { return m.origins[object].File }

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
func (m *Set) decode(ctx context.Context, file, text string) {
	mapper := resource.NewLocalBuilder().Unstructured().Mapper()
	document := &documentTracker{}
	err := resource.NewStreamVisitor(strings.NewReader(text), mapper, file, document).Visit(func(info *resource.Info, err error) error {
		from := Origin{File: file, document: document.number}
		if err != nil {
			// The error may quote the document, which may be a Secret.
			m.explain(ctx, from, document.json)
			return ctx.Err()
		}
		items := resource.NewFlattenListVisitor(info, unstructuredscheme.NewUnstructuredObjectTyper(), mapper)
		err = items.Visit(func(item *resource.Info, _ error) error {
			if object, ok := item.Object.(*unstructured.Unstructured); ok && ctx.Err() == nil {
				m.add(ctx, from, object)
			}
			return nil
		})
		if err != nil {
			m.addFlaw(from, "not every item of the list is an object with a kind and an apiVersion", "")
		}
		return ctx.Err()
	})
	if err != nil {
		m.addFlaw(Origin{File: file, document: document.number + 1}, quotedText.ReplaceAllString(err.Error(), "$1"),
			"correct the syntax, and quote a value that starts with *, & or {; lines are counted from the start of the document")
	}
}

func (m *Set) addFlaw(from Origin, message, fix string) {
	m.Flaws = append(m.Flaws, Flaw{Origin: from, Message: message, Fix: fix})
}

func allTolerated(flaws []Flaw) bool {
	return lo.EveryBy(flaws, func(f Flaw) bool { return f.Tolerated })
}

// explain adds the flaws that say why kubectl cannot decode a document.
func (m *Set) explain(ctx context.Context, from Origin, document []byte) {
	before := len(m.Flaws)
	object := &unstructured.Unstructured{}
	if json.Unmarshal(document, &object.Object) == nil {
		m.add(ctx, from, object)
	}
	if allTolerated(m.Flaws[before:]) {
		m.addFlaw(from, "it is not a Kubernetes object", "give it an apiVersion, a kind and well-formed metadata")
	}
}

func (m *Set) add(ctx context.Context, from Origin, object *unstructured.Unstructured) {
	m.Documents++
	from.Kind, from.Name = object.GetKind(), object.GetName()
	if namespace := object.GetNamespace(); namespace != "" && from.Name != "" && !IsKarpenterKind(from.Kind) {
		from.Name = namespace + "/" + from.Name
	}
	var written []byte
	if IsKarpenterKind(from.Kind) {
		// It was decoded from JSON, so it encodes.
		written, _ = object.MarshalJSON()
	}
	typed, flaws := convert(ctx, object)
	refused := slices.ContainsFunc(flaws, func(f Flaw) bool { return f.breaksRule })
	if len(flaws) > MaxFlaws {
		flaws = append(flaws[:MaxFlaws], Flaw{Message: "it has more faults than these", Tolerated: allTolerated(flaws)})
	}
	for _, f := range flaws {
		f.Origin = from
		m.Flaws = append(m.Flaws, f)
	}
	if typed == nil {
		switch kind := object.GroupVersionKind(); {
		case kind == corev1.SchemeGroupVersion.WithKind("Secret"):
			m.secrets, m.origins[object] = append(m.secrets, object), from
		case !scheme.Scheme.Recognizes(kind):
			m.Foreign = append(m.Foreign, object)
		}
		return
	}
	m.origins[typed], m.written[typed] = from, written
	if refused {
		m.Refused = append(m.Refused, typed)
	} else {
		m.all = append(m.all, typed)
	}
}

// IsKarpenterKind reports whether a kind is a NodeClass, a NodePool or a NodeOverlay.
func IsKarpenterKind(kind string) bool {
	return kind == v1alpha1.Kind || kind == KindNodePool || kind == KindNodeOverlay
}

// convert returns the typed object and its flaws. The object is nil if it cannot be decoded, or if no subcommand uses
// its kind.
func convert(ctx context.Context, object *unstructured.Unstructured) (client.Object, []Flaw) {
	if slip := misnamed(object); slip != nil {
		return nil, []Flaw{*slip}
	}
	kind := object.GroupVersionKind()
	if apiVersions[kind.Kind] == object.GetAPIVersion() {
		switch kind.Kind {
		case v1alpha1.Kind:
			return admit(ctx, object, &v1alpha1.UpCloudNodeClass{})
		case KindNodePool:
			return admit(ctx, object, &karpv1.NodePool{})
		case KindNodeOverlay:
			return admit(ctx, object, &karpv1alpha1.NodeOverlay{})
		}
	}
	blank, _ := scheme.Scheme.New(kind)
	typed, known := blank.(client.Object)
	if !known || kind.Kind == "Secret" || kind.Kind == "ConfigMap" {
		return nil, checkFields("metadata", object.Object["metadata"], reflect.TypeFor[metav1.ObjectMeta]()).flaws(false)
	}
	fields := checkFields("", object.Object, reflect.TypeOf(typed))
	// The object may come from a newer Kubernetes, so an unknown field is tolerated.
	return fields.decode(object, typed, fields.flaws(true))
}

// misnamed finds a typo in the kind or the apiVersion. Another project's kind of the same name is not reported.
func misnamed(object *unstructured.Unstructured) *Flaw {
	kind, version := object.GetKind(), object.GetAPIVersion()
	gvk := object.GroupVersionKind()
	want, wanted := apiVersions[kind]
	switch {
	case kind == "":
		return &Flaw{Message: "it has no kind", Fix: "add one, or leave the file out if it is not a manifest"}
	case version == want && wanted:
		return nil
	case wanted && (!strings.Contains(gvk.Group, ".") || advice.Nearest(gvk.Group, []string{"karpenter.sh", v1alpha1.Group}) != ""):
		return &Flaw{Message: fmt.Sprintf("apiVersion is %q, and must be %s", version, want)}
	case version == "":
		return &Flaw{Message: "it has no apiVersion"}
	case scheme.Scheme.Recognizes(gvk):
		return nil
	}
	siblings := slices.Sorted(maps.Keys(lo.PickByValues(apiVersions, []string{version})))
	meant := advice.Nearest(kind, siblings)
	if meant == "" && gvk.Group == v1alpha1.Group {
		meant = v1alpha1.Kind
	}
	if meant == "" {
		return nil
	}
	return &Flaw{Message: fmt.Sprintf("%s has no kind %q", version, kind), Fix: "write " + meant}
}

// sort drops each object that a later one overwrites, and puts the rest in their lists.
func (m *Set) sort() {
	key := func(object client.Object) string { return fmt.Sprintf("%T %s", object, m.origins[object].Name) }
	last := lo.KeyBy(m.all, key)
	for _, object := range m.all {
		if winner := last[key(object)]; winner != object && object.GetName() != "" {
			m.Flaws = append(m.Flaws, Flaw{
				Origin: m.origins[object], Tolerated: true, Fix: "remove or rename one of them",
				Message: "it is defined again in " + m.FileOf(winner) + ", and only the later one counts",
			})
			continue
		}
		switch object := object.(type) {
		case *v1alpha1.UpCloudNodeClass:
			m.Classes = append(m.Classes, object)
		case *karpv1.NodePool:
			m.Pools = append(m.Pools, object)
		default:
			m.Others = append(m.Others, object)
		}
	}
	m.all = nil
}
