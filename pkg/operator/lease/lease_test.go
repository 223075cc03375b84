package lease_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/operator/lease"
)

func TestLease(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lease")
}

var _ = Describe("A tenure", func() {
	var clock *clocktesting.FakeClock
	var tenure *lease.Tenure
	var lock *resourcelock.LeaseLock
	var record resourcelock.LeaderElectionRecord
	var api *httptest.Server
	// The API server answers with status after delay, and notes the method of each request.
	var status int
	var delay time.Duration
	var methods chan string

	BeforeEach(func(ctx SpecContext) {
		clock, status, delay, methods = clocktesting.NewFakeClock(time.Now()), http.StatusOK, 0, make(chan string, 10)
		tenure = lease.NewTenure(clock)
		api = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			methods <- r.Method
			clock.Step(delay)
			w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
			w.WriteHeader(status)
			_, _ = w.Write(body)
		}))
		DeferCleanup(api.Close)
		lock = &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "leader"},
			Client:    coordinationclient.NewForConfigOrDie(&rest.Config{Host: api.URL, WrapTransport: tenure.Observe}),
		}
		record = resourcelock.LeaderElectionRecord{HolderIdentity: "us", LeaseDurationSeconds: 15, AcquireTime: metav1.NewTime(clock.Now())}
		Expect(tenure.Held()).To(BeFalse())
		Expect(lock.Create(ctx, record)).To(Succeed())
		Expect(tenure.Held()).To(BeTrue())
		<-methods
	})

	It("ends well before the lease does, and goes on after a renewal", func(ctx SpecContext) {
		clock.Step(9 * time.Second)
		Expect(tenure.Held()).To(BeTrue())
		clock.Step(time.Second)
		Expect(tenure.Held()).To(BeFalse())
		Expect(lock.Update(ctx, record)).To(Succeed())
		Expect(tenure.Held()).To(BeTrue())
	})

	It("is not extended by a renewal that is refused", func(ctx SpecContext) {
		clock.Step(time.Minute)
		status = http.StatusConflict
		Expect(lock.Update(ctx, record)).NotTo(Succeed())
		Expect(tenure.Held()).To(BeFalse())
	})

	It("is not extended by a renewal whose answer comes after a pause", func(ctx SpecContext) {
		delay = time.Minute
		Expect(lock.Update(ctx, record)).To(Succeed())
		Expect(tenure.Held()).To(BeFalse())
	})

	It("ends when the lease is released", func(ctx SpecContext) {
		Expect(lock.Update(ctx, resourcelock.LeaderElectionRecord{LeaseDurationSeconds: 1, AcquireTime: metav1.Now()})).To(Succeed())
		Expect(tenure.Held()).To(BeFalse())
	})

	It("refuses to take the lease a second time", func(ctx SpecContext) {
		record.AcquireTime = metav1.NewTime(clock.Now().Add(time.Minute))
		Expect(lock.Update(ctx, record)).To(MatchError(ContainSubstring("must restart")))
		Expect(methods).To(BeEmpty())
		Expect(tenure.Held()).To(BeFalse())
	})

	It("holds back writes to Kubernetes, but no read, until the lease is renewed", func(ctx SpecContext) {
		send := func(ctx context.Context, method string) error {
			response, err := tenure.Guard(api.Client().Transport).RoundTrip(httptest.NewRequestWithContext(ctx, method, api.URL, nil))
			if err != nil {
				return err
			}
			return response.Body.Close()
		}
		clock.Step(time.Minute)
		Expect(send(ctx, http.MethodGet)).To(Succeed())
		Expect(methods).To(Receive(Equal(http.MethodGet)))

		deleted := make(chan error, 1)
		go func() { deleted <- send(ctx, http.MethodDelete) }()
		brief, cancel := context.WithTimeout(ctx, 200*time.Millisecond)
		defer cancel()
		Expect(send(brief, http.MethodPost)).To(MatchError(context.DeadlineExceeded))
		Expect(methods).To(BeEmpty())

		Expect(lock.Update(ctx, record)).To(Succeed())
		Eventually(deleted, "30s").Should(Receive(Succeed()))
	})
})
