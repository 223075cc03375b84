package upcloud

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2/dsl/core"
	. "github.com/onsi/ginkgo/v2/dsl/table"
	. "github.com/onsi/gomega"
)

// fixedLease gives one answer before a request's connection is made, and another afterwards.
type fixedLease struct{ before, after bool }

func (l fixedLease) Held() bool { return l.after }

func (l fixedLease) Await(context.Context) error {
	if !l.before {
		return context.Canceled
	}
	return nil
}

var _ = DescribeTable("A call reaches UpCloud", func(ctx SpecContext, method string, lease fixedLease, reaches bool) {
	var reached atomic.Bool
	api := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	client, err := NewClient(Config{Credentials: Credentials{Token: "ucat_test"}, BaseURL: api.URL, Lease: lease})
	Expect(err).NotTo(HaveOccurred())
	_, err = client.send(ctx, call{operation: "test", method: method, path: "/server"})
	api.Close()
	Expect(reached.Load()).To(Equal(reaches))
	if reaches {
		Expect(err).NotTo(HaveOccurred())
	} else {
		Expect(err).To(MatchError(ContainSubstring("not sure that it still leads")))
		Expect(KindOf(err).Temporary()).To(BeTrue(), "no plan or zone is blamed")
	}
},
	Entry("from the leader", http.MethodPost, fixedLease{before: true, after: true}, true),
	Entry("from a standby, if it reads", http.MethodGet, fixedLease{}, true),
	Entry("not without the lease, if it creates", http.MethodPost, fixedLease{}, false),
	Entry("not without the lease, if it changes", http.MethodPut, fixedLease{}, false),
	Entry("not without the lease, if it deletes", http.MethodDelete, fixedLease{}, false),
	Entry("not if the lease lapses while a creation connects", http.MethodPost, fixedLease{before: true}, false),
	Entry("not if the lease lapses while a deletion connects", http.MethodDelete, fixedLease{before: true}, false),
)
