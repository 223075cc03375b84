package compat

import (
	"fmt"
	"slices"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
)

// enumerated are the labels whose values are the controller's own words, which queries select on.
var enumerated = []string{"result", "reason", "resource", "state", "condition"}

// Metrics returns the names and labels of the provider's series in a scrape. Core's are left out, as most of them
// appear only after some event.
func Metrics(scrape cluster.Metrics) []string {
	var facts []string
	for _, sample := range scrape {
		if !strings.HasPrefix(sample.Name, "karpenter_upcloud_") && !strings.HasPrefix(sample.Name, "karpenter_cloudprovider_instance_type_") {
			continue
		}
		facts = append(facts, sample.Name)
		for label, value := range sample.Labels {
			if slices.Contains(enumerated, label) {
				label += "=" + value
			}
			facts = append(facts, fmt.Sprintf("%s{%s}", sample.Name, label))
		}
	}
	return facts
}
