package spend

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

// Budget is a spend cap with the costs that count against it. All amounts are per hour.
type Budget struct {
	// Pool is empty for the cluster.
	Pool     string
	Cap      Cap
	Currency string
	// Rate includes the servers that are being deleted, as they are billed until they are gone.
	Rate float64
	// Reserved is kept for the replacements of servers that are gone.
	Reserved float64
}

// Left is how much may still be spent on servers that replace nothing. It is infinite without a cap, and never
// negative.
func (b Budget) Left() float64 {
	switch {
	case !b.Cap.Set:
		return math.Inf(1)
	case b.Cap.Err != nil:
		return 0
	default:
		return max(b.Cap.Hourly-b.Rate-b.Reserved, 0)
	}
}

// Fits reports whether a server that replaces nothing is within the cap. One that fills it exactly is.
func (b Budget) Fits(price float64) bool { return b.Cap.Err == nil && price <= b.Left()+rounding }

// CapError says that a cap leaves no room for a server. It wraps an *advice.Error.
type CapError struct {
	Budget Budget
	// Pool is the NodePool that would have bought the server. It is empty for a NodeClaim without a NodePool.
	Pool string
}

func (e *CapError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the cause and the fix.
func (e *CapError) Unwrap() error {
	b := e.Budget
	if b.Cap.Err != nil {
		cause, fix := advice.Of(b.Cap.Err, "")
		return &advice.Error{Cause: "the spend cap allows no growth, because " + cause, Fix: fix}
	}
	owner := "the cluster"
	setting := "settings.maxHourlyCost (" + Variable + ")"
	if b.Pool != "" {
		owner = "NodePool " + b.Pool
		setting = "its annotation " + v1alpha1.AnnotationMaxHourlyCost
	}
	cause := fmt.Sprintf("%s has a spend cap of %s an hour and costs %s", owner, b.amount(b.Cap.Hourly), b.amount(b.Rate))
	if b.Reserved > 0 {
		cause += fmt.Sprintf(", with %s more kept for replacements", b.amount(b.Reserved))
	}
	cause += ", which leaves too little for the server that is needed"
	return &advice.Error{Cause: cause, Fix: "raise " + setting + ", or run less"}
}

// amount formats a value with two to four decimals.
func (b Budget) amount(value float64) string {
	text := strings.TrimSuffix(strings.TrimSuffix(strconv.FormatFloat(value, 'f', 4, 64), "0"), "0")
	return strings.TrimSpace(text + " " + b.Currency)
}
