package mistakes_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/mistakes"
)

var _ = DescribeTable("An SSH key is judged, and never quoted", func(key, pattern string) {
	class := &v1alpha1.UpCloudNodeClass{}
	class.Spec.LoginUser = &v1alpha1.LoginUser{SSHKeys: []string{"ssh-rsa AAAAB3", key}}
	found := mistakes.InClass(class)
	Expect(found).To(isOnly(mistakes.SSHKeyValidationFailed, pattern))
	Expect(found).NotTo(ContainElement(HaveField("Message()", ContainSubstring("hush"))))
},
	Entry(nil, "~/.ssh/hush.pub", `sshKeys\[1\] is the path of a file.*paste the public key`),
	Entry(nil, "/home/hush/key", "path of a file"),
	Entry(nil, `C:\Users\hush\key`, "path of a file"),
	Entry(nil, "ssh-hush.pub", "path of a file"),
	Entry(nil, "-----BEGIN OPENSSH PRIVATE KEY-----\nhush\n-----END OPENSSH PRIVATE KEY-----\nssh-rsa AAAA", "is a private key.*make a new key"),
	Entry(nil, "AAAAB3hush", "not a public key"),
	Entry(nil, "ssh-ed25519 AAAAC3 /home/me/.ssh/id_ed25519.pub\n", ""),
	Entry(nil, `from="10.0.0.0/8" ecdsa-sha2-nistp256 AAAAE2`, ""),
	Entry(nil, "sk-ssh-ed25519@openssh.com AAAAGn", ""),
)
