package sizelimit

import (
	"encoding/json"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Message shortens a text to fit an event or a condition. It keeps both ends: one names the field, the other the fix.
func Message(text string) string {
	const end, gap = 497, " ... "
	if len(text) <= 2*end+len(gap) {
		return text
	}
	return strings.ToValidUTF8(text[:end]+gap+text[len(text)-end:], "")
}

const recordBytes = 16 << 10

// LabelRecord is the value of AnnotationServerLabels. An object's annotations must fit in 256 KiB, so a large record
// has digests for values. Its readers need only the keys, and to see whether a value has changed.
func LabelRecord(labels map[string]string) string {
	encoded, _ := json.Marshal(labels) //nolint:errchkjson // a map of strings
	if len(encoded) > recordBytes {
		digests := lo.MapValues(labels, func(value, _ string) string { return v1alpha1.Digest(value) })
		encoded, _ = json.Marshal(digests) //nolint:errchkjson // a map of strings
	}
	return string(encoded)
}
