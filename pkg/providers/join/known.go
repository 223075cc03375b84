package join

import "github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"

// Known is what the Provider has in memory about the values that a class leaves to the cluster.
type Known struct {
	// SecretUserData is the text behind spec.userDataSecretRef. It is empty unless the class's status describes that text.
	SecretUserData string
	// ClusterDNS is what a UKS node gets by default, or nil.
	ClusterDNS []string
}

// Known reads only the caches, which Resolve keeps current.
func (p *Provider) Known(class *v1alpha1.UpCloudNodeClass) Known {
	var known Known
	known.ClusterDNS, _ = p.clusterDNS.Peek("", launchMaxAge)
	ref := class.Spec.UserDataSecretRef
	if ref == nil {
		return known
	}
	if secret, read := p.secrets.Peek(ref.Name, launchMaxAge); read {
		for key, value := range secret.Data {
			if (ref.Key == "" || ref.Key == key) && v1alpha1.Digest(value) == class.Status.UserDataHash {
				known.SecretUserData = string(value)
			}
		}
	}
	return known
}
