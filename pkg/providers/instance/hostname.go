package instance

import (
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const digestLength = 10

var illegalInHostname = regexp.MustCompile(`[^a-z0-9]+`)

// Hostname is the name of a NodeClaim's server and Node: the prefix and the NodeClaim's name, if together they are one
// DNS label. That is required because the operating system drops what follows a dot, and UpCloud's CSI driver needs the
// Node's name to equal the hostname. Any other name is sanitised, and kept unique by a digest of the NodeClaim's name
// and UID. A restored NodeClaim has a new UID, so its old hostname is read from an annotation.
func Hostname(prefix string, claim *karpv1.NodeClaim) string {
	if adopted := claim.Annotations[v1alpha1.AnnotationHostname]; adopted != "" {
		return adopted
	}
	name := claim.Name
	if prefix != "" {
		name = prefix + "-" + name
	}
	if len(validation.IsDNS1123Label(name)) == 0 {
		return name
	}
	name = illegalInHostname.ReplaceAllString(strings.ToLower(name), "-")
	name = strings.Trim(name[:min(len(name), validation.DNS1123LabelMaxLength-digestLength-1)], "-")
	return strings.TrimPrefix(name+"-"+hostnameDigest(claim), "-")
}

// NodeName is the name that a NodeClaim's Node has, or will have once it registers.
func NodeName(prefix string, claim *karpv1.NodeClaim) string {
	if claim.Status.NodeName != "" {
		return claim.Status.NodeName
	}
	return Hostname(prefix, claim)
}

func hostnameDigest(claim *karpv1.NodeClaim) string {
	return v1alpha1.Digest([]string{claim.Name, string(claim.UID)})[:digestLength]
}
