//go:build e2e

package e2e

import (
	"context"
	"net/http"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/cluster"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/test/simulator"
)

var _ = Describe("A leader that is paused past its lease during a burst", func() {
	It("buys and writes nothing when it resumes, and exits", func() {
		const burst, leaseDuration = 4, 15 * time.Second
		r := startRig(cluster.BedOptions{})
		endThrottle := r.sim.Inject(simulator.Fault{Method: http.MethodPost, Path: "/server", Status: http.StatusConflict, Code: "SERVER_CREATING_LIMIT_REACHED"})
		r.apply(nodeClass("default"))
		r.scenario(pool{name: "burst"}, workload{replicas: burst})
		Eventually(r.claims).WithArguments("burst").Should(HaveLen(burst))
		Eventually(r.creations).ShouldNot(BeEmpty())

		Expect(syscall.Kill(r.Controller.PID(), syscall.SIGSTOP)).To(Succeed())
		// No standby runs, so that every call and write is known to be the paused leader's.
		Consistently(r.sim.Launched, leaseDuration).Should(BeEmpty())
		r.patch(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, Name: "karpenter-leader-election"}},
			`{"spec":{"holderIdentity":"standby","leaseDurationSeconds":3600}}`)
		r.apply(nodeClass("late"))
		endThrottle()
		r.sim.ResetCalls()
		Expect(syscall.Kill(r.Controller.PID(), syscall.SIGCONT)).To(Succeed())

		ctx, cancel := context.WithTimeout(r.ctx, 2*time.Minute)
		defer cancel()
		Expect(r.Controller.ExitCode(ctx)).To(Equal(1))
		Expect(r.creations()).To(BeEmpty())
		Expect(r.class("late").Status.Conditions).To(BeEmpty())
		Expect(r.class("late").Annotations).NotTo(HaveKey(v1alpha1.AnnotationHash))
	})
})
