package live

import (
	"context"
	"math"
	"net/http"
	"slices"
	"time"

	sdktypes "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/UpCloudLtd/upcloud-go-api/v8/upcloud/request"
	"github.com/samber/lo"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// billPause is the time between two looks at the billing summary.
const billPause = time.Minute

// askBill reads the charge while the disk is attached, as no plan covers a detached disk.
func (r *run) askBill(ctx context.Context, made *creation) {
	o := r.quote.first
	price := r.quote.prices.DiskGB[o.tier]
	if price == 0 {
		r.unsettled(qBill, reason("the price list has no price for the disk's tier"))
		return
	}
	charge, err := r.awaitCharge(ctx, "the disk", made.disk, made.began)
	if err != nil {
		r.unsettled(qBill, err)
		return
	}
	billedGB := charge.Amount / float64(charge.Hours) / price
	// The margin covers the rounding of amounts.
	inFull := math.Abs(billedGB-float64(o.diskGB)) < 1
	r.settle(qBill, "%s: a disk of %d GB, %d over the bundle, was charged as %.1f GB", lo.Ternary(inFull, "yes", "no"), o.diskGB, excessGB, billedGB)
}

// awaitCharge waits for a server or a disk to show in the billing summary, until BillWait after its creation. It looks
// at least once.
func (r *run) awaitCharge(ctx context.Context, what, uuid string, created time.Time) (charge sdktypes.BillingResource, err error) {
	wait := max(r.BillWait-r.Clock.Now().Sub(created), 0)
	r.say("Waiting up to %s for %s to be billed. Ctrl-C keeps the answers so far.", wait.Round(time.Second), what)
	err = repeatOn(ctx, r.Clock, wait, billPause, what+" to show in the billing summary", func(ctx context.Context) (_ bool, err error) {
		charge, err = r.charge(ctx, uuid, created)
		return charge.Hours > 0, err
	})
	return charge, err
}

// charge returns the hours and the amount that the billing summary has for a server or a disk. It adds up two months if
// the run has crossed into a new one.
func (r *run) charge(ctx context.Context, uuid string, created time.Time) (sdktypes.BillingResource, error) {
	const layout = "2006-01"
	var total sdktypes.BillingResource
	for _, month := range lo.Uniq([]string{created.UTC().Format(layout), r.Clock.Now().UTC().Format(layout)}) {
		path := (&request.GetBillingSummaryRequest{YearMonth: month, ResourceID: uuid}).RequestURL()
		summary, err := get[sdktypes.BillingSummary](ctx, r.raw, "get billing summary", path)
		// A resource with no charge yet may be unknown to the summary.
		if err != nil && upcloud.AsError(err).Status != http.StatusNotFound {
			return sdktypes.BillingResource{}, err
		}
		servers, disks := lo.FromPtr(lo.FromPtr(summary.Servers).Server), lo.FromPtr(lo.FromPtr(summary.Storages).Storage)
		for _, charge := range slices.Concat(servers.Resources, disks.Resources) {
			if charge.ResourceID == uuid {
				total.Hours, total.Amount = total.Hours+charge.Hours, total.Amount+charge.Amount
			}
		}
	}
	return total, nil
}
