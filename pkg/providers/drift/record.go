// Package drift tells in which fields a node differs from the one that its class would launch now, on the same plan and
// in the same zone. It makes no call.
//
// A node's Record holds two digests for each field: one of the value written in the class, and one of its result on this
// node. A field has drifted only if both have changed. So an edit that leaves the server as it is drifts nothing, and
// neither does a default that changes under an unedited class, whether a release, UpCloud or the cluster changed it.
package drift

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// digestLength keeps the record small, as every NodeClaim and Node carries it.
const digestLength = 10

// Record maps the path of a field within spec to its two digests, as "written:result". A field that it lacks never drifts.
type Record map[string]string

// RecordOf returns nil for a NodeClaim that has no record that can be read.
func RecordOf(claim *karpv1.NodeClaim) Record {
	var record Record
	if json.Unmarshal([]byte(claim.Annotations[v1alpha1.AnnotationLaunchedWith]), &record) != nil {
		return nil
	}
	return record
}

// String returns the value of v1alpha1.AnnotationLaunchedWith.
func (r Record) String() string {
	encoded, _ := json.Marshal(map[string]string(r)) //nolint:errchkjson // plain data
	return string(encoded)
}

// Record describes a node that was launched from the class as it is now. It is nil while any part of that is unknown.
func (n *Node) Record() Record {
	record := Record{}
	for _, f := range n.fields() {
		result, known := f.result()
		if !known {
			return nil
		}
		record[f.path] = digest(f.written) + ":" + digest(result)
	}
	return record
}

// Reworded returns the record with the values that are written in the class now, and the old results. It is for a node
// that does not differ from its class, so that a default which changes later is not taken for the effect of an old edit.
func (n *Node) Reworded(record Record) Record {
	reworded := maps.Clone(record)
	for _, f := range n.fields() {
		if _, result, recorded := strings.Cut(record[f.path], ":"); recorded {
			reworded[f.path] = digest(f.written) + ":" + result
		}
	}
	return reworded
}

// Compare returns the fields in which the class would now give the node something else than the record says. It is
// not certain if the result of some edit is unknown.
func (n *Node) Compare(record Record) (differences []Difference, certain bool) {
	certain = true
	for _, f := range n.fields() {
		written, then, recorded := strings.Cut(record[f.path], ":")
		if !recorded || written == digest(f.written) {
			continue
		}
		now, known := f.result()
		if !known {
			certain = false
			continue
		}
		same := digest(now) == then
		if f.same != nil {
			same = f.same(same)
		}
		if !same {
			differences = append(differences, Difference{Field: "spec." + f.path, Reason: cmp.Or(f.reason, v1alpha1.DriftNodeClass)})
		}
	}
	return differences, certain
}

func digest(value any) string { return v1alpha1.Digest(value)[:digestLength] }
