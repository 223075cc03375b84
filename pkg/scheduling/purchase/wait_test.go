package purchase_test

import (
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/purchase"
)

var _ = DescribeTable("A pod's wait for a node that was bought at second 3, and opened at 110", func(podCame, ready int, stages string) {
	at := func(second int) metav1.Time { return metav1.NewTime(time.Unix(1e9+int64(second), 0)) }
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: at(3)}}
	for name, second := range map[string]int{"Launched": 15, "Registered": 96, "Initialized": 110} {
		condition := status.Condition{Type: name, Status: metav1.ConditionTrue, LastTransitionTime: at(second)}
		claim.Status.Conditions = append(claim.Status.Conditions, condition)
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: at(95)}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: at(ready)}}
	Expect(fmt.Sprint(purchase.Wait(at(podCame).Time, claim, node))).To(Equal(stages))
},
	Entry("has every stage", 0, 105, "[{batch 3} {create 12} {boot 80} {join 10} {opening 5}]"),
	Entry("begins when the pod came", 65, 105, "[{boot 30} {join 10} {opening 5}]"),
	Entry("is empty if the node was open", 200, 105, "[]"),
	Entry("is not stretched by a later fault of the node", 0, 9000, "[{batch 3} {create 12} {boot 80} {join 1} {opening 14}]"),
)
