package upcloud

import (
	"context"
	"time"

	sdk "github.com/UpCloudLtd/upcloud-go-api/v8/upcloud"
	"github.com/samber/lo"
)

// MonthBill is what the account has been charged in one month so far, in whole units of its currency.
type MonthBill struct {
	Currency                  string
	Total                     float64
	Servers, Disks, Addresses []Charge
}

// Charge is for one resource, which may be gone.
type Charge struct {
	// ID is a UUID, or an address.
	ID     string
	Amount float64
	Hours  int
	// Labels has each set of labels that it had while it was charged for.
	Labels []Labels
}

// GetMonthBill reads the billing summary of the month in UTC that a time is in. That needs the permission to read billing.
func (c *Client) GetMonthBill(ctx context.Context, month time.Time) (MonthBill, error) {
	path := "/account/billing/summary/" + month.UTC().Format("2006-01")
	summary, err := readOptional(ctx, c, "get billing summary", path, at[sdk.BillingSummary]())
	return MonthBill{
		Currency: summary.Currency, Total: summary.TotalAmount, Servers: chargesOf(lo.FromPtr(summary.Servers).Server),
		Disks: chargesOf(lo.FromPtr(summary.Storages).Storage), Addresses: chargesOf(lo.FromPtr(summary.Networks).IPv4Address),
	}, err
}

func chargesOf(group *sdk.BillingResourceGroup) []Charge {
	return lo.Map(lo.FromPtr(group).Resources, func(resource sdk.BillingResource, _ int) Charge {
		labels := lo.Map(resource.Details, func(detail sdk.BillingResourceDetail, _ int) Labels {
			return lo.SliceToMap(detail.Labels, func(label sdk.Label) (string, string) { return label.Key, label.Value })
		})
		return Charge{ID: resource.ResourceID, Amount: resource.Amount, Hours: resource.Hours, Labels: labels}
	})
}
