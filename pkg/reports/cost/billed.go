package cost

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/bill"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/reports/session"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/scheduling/memclient"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Month is what UpCloud has charged for the controller's servers in one month, those that are gone included.
type Month struct {
	Month     string  `json:"month"`
	Currency  string  `json:"currency"`
	Servers   float64 `json:"servers"`
	Disks     float64 `json:"disks"`
	Addresses float64 `json:"addresses"`
	Total     float64 `json:"total"`
	// Untraced is the charge for the account's disks and addresses that may have been those of servers that are gone.
	Untraced float64 `json:"untraced"`
	// Projected adds the rest of the month on the present nodes. It is nil for a month that has ended.
	Projected *float64 `json:"projected,omitempty"`
	Account   float64  `json:"account"`
}

// addBilled reads this month's bill and the last. What cannot be read becomes a note.
func (r *Report) addBilled(ctx context.Context, s *session.Session, objects *memclient.Client) error {
	running, err := runningResources(ctx, objects)
	if err != nil {
		return err
	}
	now := s.Kube.Clock.Now().UTC()
	start := time.Date(now.Year(), now.Month(), 1, 0, 0, 0, 0, time.UTC)
	for _, first := range []time.Time{start, start.AddDate(0, -1, 0)} {
		charged, err := s.Client.GetMonthBill(ctx, first)
		switch {
		case upcloud.KindOf(err) == upcloud.KindForbidden:
			r.note("What was billed is unknown, as these credentials may not read the account's billing.")
			return nil
		case upcloud.AsError(err).Status == http.StatusNotFound:
			r.note("UpCloud has no bill of %s for these credentials. A sub-account needs the permission to read billing.",
				first.Format("2006-01"))
			continue
		case err != nil:
			r.note("What was billed is unknown: %v", err)
			return nil
		}
		month := pickOut(&charged, s.Cluster.ID, running)
		month.Month, month.Currency = first.Format("2006-01"), cmp.Or(charged.Currency, r.Currency)
		if end := first.AddDate(0, 1, 0); end.After(now) && month.Currency == r.Currency {
			hours := lo.SliceToMap(charged.Servers, func(c upcloud.Charge) (string, int) { return upcloud.ProviderID(c.ID), c.Hours })
			month.Projected = new(bill.RoundMonthly(month.Total + lo.SumBy(r.Nodes, func(node bill.Node) float64 {
				return pricing.Price(node.Cost).Further(float64(hours[node.ProviderID()]), end.Sub(now).Hours())
			})))
		}
		r.Billed = append(r.Billed, month)
	}
	return nil
}

// runningResources returns the IDs of the servers, root disks and addresses that the NodeClaims have now.
func runningResources(ctx context.Context, objects *memclient.Client) (sets.Set[string], error) {
	claims, claimsErr := memclient.All[karpv1.NodeClaim](ctx, objects)
	nodes, err := memclient.All[corev1.Node](ctx, objects)
	byID := lo.KeyBy(nodes, func(node *corev1.Node) string { return node.Spec.ProviderID })
	ids := sets.New[string]()
	for _, claim := range claims {
		if uuid, launched := upcloud.ParseProviderID(claim.Status.ProviderID); launched &&
			v1alpha1.IsNodeClassRef(claim.Spec.NodeClassRef) {
			ids.Insert(uuid, claim.Annotations[v1alpha1.AnnotationRootDisk])
			for _, address := range lo.FromPtr(byID[claim.Status.ProviderID]).Status.Addresses {
				ids.Insert(address.Address)
			}
		}
	}
	return ids.Delete(""), cmp.Or(claimsErr, err)
}

// pickOut goes by the cluster's label, which a charge keeps after its resource has gone. An address has no labels, and a disk's
// charge may have none, so those can be told only while their server runs.
func pickOut(charged *upcloud.MonthBill, clusterID string, running sets.Set[string]) Month {
	isOurs := func(charge upcloud.Charge, _ int) bool {
		return running.Has(charge.ID) ||
			slices.ContainsFunc(charge.Labels, func(labels upcloud.Labels) bool {
				return labels[v1alpha1.ServerLabelClusterID] == clusterID
			})
	}
	isBare := func(charge upcloud.Charge) bool { return len(lo.Assign(charge.Labels...)) == 0 }
	sum := func(charges []upcloud.Charge) float64 {
		return bill.RoundMonthly(lo.SumBy(charges, func(charge upcloud.Charge) float64 { return charge.Amount }))
	}
	servers := lo.Filter(charged.Servers, isOurs)
	disks, otherDisks := lo.FilterReject(charged.Disks, isOurs)
	addresses, untraced := lo.FilterReject(charged.Addresses, isOurs)
	month := Month{Servers: sum(servers), Disks: sum(disks), Addresses: sum(addresses), Account: bill.RoundMonthly(charged.Total)}
	month.Total = bill.RoundMonthly(month.Servers + month.Disks + month.Addresses)
	if lo.EveryBy(charged.Disks, isBare) {
		untraced = append(untraced, otherDisks...)
	}
	if slices.ContainsFunc(servers, func(server upcloud.Charge) bool { return !running.Has(server.ID) }) {
		month.Untraced = sum(untraced)
	}
	return month
}

func (r *Report) note(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
