package nodegroups

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

const (
	annotationDescription = "kubernetes.io/description"
	// maxNameLength leaves room, in the 63 characters of a hostname, for a number and for a NodeClaim's suffix.
	maxNameLength = 52
)

var notInName = regexp.MustCompile(`[^a-z0-9-]+`)

// description returns the annotation of a group's objects. objectNames also uses it to recognise the objects of an
// earlier import.
func description(cluster *upcloud.ManagedCluster, group *Group) string {
	return fmt.Sprintf("Imported from node group %+q of UKS cluster %s", group.Name, cluster.UUID)
}

// objectNames gives each group a name of its own. It avoids those of other objects in the cluster, as applying over
// one of them would replace its nodes.
func objectNames(source *Source) []string {
	owners := map[string][]string{}
	for i := range source.Existing {
		object := &source.Existing[i]
		owners[object.Name] = append(owners[object.Name], object.Annotations[annotationDescription])
	}
	names := make([]string, len(source.Groups))
	take := func(i int, name string) {
		for _, owner := range owners[name] {
			if owner != description(&source.Cluster, &source.Groups[i]) {
				return
			}
		}
		if names[i] == "" && !slices.Contains(names, name) {
			names[i] = name
		}
	}
	// A group whose name needs no change has the first claim to it.
	for i := range source.Groups {
		if name := source.Groups[i].Name; name == dnsLabel(name) {
			take(i, name)
		}
	}
	for i := range source.Groups {
		base := dnsLabel(source.Groups[i].Name)
		take(i, base)
		for n := 2; names[i] == ""; n++ {
			take(i, fmt.Sprintf("%s-%d", base, n))
		}
	}
	return names
}

func dnsLabel(name string) string {
	name = notInName.ReplaceAllString(strings.ToLower(name), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), maxNameLength)], "-"), "group")
}
