package mistakes

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var (
	// publicKey is looser than OpenSSH, so that no key that UpCloud takes makes a class unready.
	publicKey  = regexp.MustCompile(`(^|\s)(ssh|ecdsa|sk)-\S+\s+\S`)
	privateKey = regexp.MustCompile(`-BEGIN [A-Z0-9 ]*PRIVATE KEY|PuTTY-User-Key-File`)
	keyPath    = regexp.MustCompile(`^(~|\.{0,2}/|\$|[A-Za-z]:\\|file[:(])|\.(pub|pem)\s*$|\.ssh[/\\]|^id_\w+$`)
)

// InClass returns the mistakes of a NodeClass that can be found without calling UpCloud.
func InClass(class *v1alpha1.UpCloudNodeClass) []Mistake {
	return slices.Concat(BeingDeleted(class), misspeltZones(class.Spec.Zones), wrongKeys(lo.FromPtr(class.Spec.LoginUser).SSHKeys))
}

// BeingDeleted finds a NodeClass whose deletion waits for its NodeClaims. Applying it again looks as if it had worked,
// but Kubernetes never takes a deletion back. Without its finalizer the class goes at once, and its nodes stay.
func BeingDeleted(class *v1alpha1.UpCloudNodeClass) []Mistake {
	if class.DeletionTimestamp.IsZero() {
		return nil
	}
	return []Mistake{{
		Reason: Terminating,
		Cause:  "it was deleted, so it launches nothing and goes with its last node, even if it has been applied again since",
		Fix: fmt.Sprintf("to keep it and its nodes, run `kubectl patch upcloudnodeclass %s --type merge "+
			"-p '{\"metadata\":{\"finalizers\":null}}'` and then apply its manifest again; "+
			"if it is meant to go, it waits for the nodes of its NodePools", class.Name),
	}}
}

func misspeltZones(zones []string) []Mistake {
	wrong := lo.Filter(zones, func(zone string, _ int) bool { return zone != ZoneName(zone) })
	if len(wrong) == 0 {
		return nil
	}
	return []Mistake{{
		Reason: ZonesNotFound, Cause: "spec.zones: UpCloud has no zone " + quoted(wrong),
		Fix: "zones are in lower case, so write " + quoted(lo.Map(wrong, func(zone string, _ int) string { return ZoneName(zone) })),
	}}
}

// ZoneName spells a zone as the API does. UpCloud's control panel shows FI-HEL1 for fi-hel1.
func ZoneName(zone string) string { return strings.ToLower(strings.TrimSpace(zone)) }

// wrongKeys reports entries that are not SSH public keys. It never quotes an entry, as any of them may be a secret.
func wrongKeys(keys []string) []Mistake {
	const example = `the one line in its .pub file, such as "ssh-ed25519 AAAA... name"`
	var found []Mistake
	for i, key := range keys {
		var cause, fix string
		switch {
		case privateKey.MatchString(key):
			cause, fix = "is a private key", "anyone who can read the class has it now, so make a new key, and give "+example
		case publicKey.MatchString(key):
			continue
		case keyPath.MatchString(key):
			cause, fix = "is the path of a file, which the controller cannot read", "paste the public key itself: "+example
		default:
			cause, fix = "is not a public key in OpenSSH's format", "give "+example
		}
		found = append(found, Mistake{SSHKeyValidationFailed, fmt.Sprintf("spec.loginUser.sshKeys[%d] %s", i, cause), fix})
	}
	return found
}
