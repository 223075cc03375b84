package check

import (
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

var _ = DescribeTable("A NodeClaim's problem", func(age time.Duration, want string, conditions ...status.Condition) {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-age))}}
	claim.Status.Conditions = conditions
	Expect(lo.FromPtr(claimProblem(claim)).Message).To(Equal(want))
},
	Entry("none while it is new", time.Second, "", status.Condition{Type: "Launched", Status: "Unknown", Reason: "AwaitingReconciliation"}),
	Entry("none while it boots", time.Minute, "", status.Condition{Type: "Launched", Status: "True"}),
	Entry("a failed launch, at once", time.Second, "not launched: 503",
		status.Condition{Type: "Launched", Status: "Unknown", Reason: "ServerCreationFailed", Message: "503"}),
	Entry("no controller", time.Hour, "not launched: no controller has acted on it"),
	Entry("no Node", time.Hour, "the server has not joined the cluster", status.Condition{Type: "Launched", Status: "True"}),
	Entry("no firewall rules", time.Hour, "the Node has joined, but its firewall rules are not set",
		status.Condition{Type: "Launched", Status: "True"},
		status.Condition{Type: "Registered", Status: "Unknown", Reason: "RegistrationHookPending", Message: "nodeclaim.firewall"}),
	Entry("a Node that is not ready", time.Hour, "the Node is not ready for pods: a taint", status.Condition{Type: "Launched", Status: "True"},
		status.Condition{Type: "Registered", Status: "True"}, status.Condition{Type: "Initialized", Status: "Unknown", Message: "a taint"}),
)

var _ = It("A NodeClaim is not late while it waits out its firewall delay", func() {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(time.Now().Add(-6 * time.Minute))}}
	claim.Status.Conditions = []status.Condition{{Type: "Launched", Status: "True"}}
	Expect(claimProblem(claim)).NotTo(BeNil())
	claim.Annotations = map[string]string{v1alpha1.AnnotationFirewallSettles: time.Now().Add(time.Minute).Format(time.RFC3339)}
	Expect(claimProblem(claim)).To(BeNil())
})
