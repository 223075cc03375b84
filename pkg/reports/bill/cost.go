package bill

import "math"

// Cost is a rate, and what a whole month at that rate comes to.
type Cost struct {
	Hourly  float64 `json:"hourlyCost"`
	Monthly float64 `json:"monthlyCost"`
}

// Plus adds two costs.
func (c Cost) Plus(other Cost) Cost {
	return Cost{Hourly: c.Hourly + other.Hourly, Monthly: c.Monthly + other.Monthly}
}

// Sum adds up the costs of items.
func Sum[T any](items []T, costOf func(T) Cost) (sum Cost) {
	for _, item := range items {
		sum = sum.Plus(costOf(item))
	}
	return sum
}

// Rounded rounds to the decimals that UpCloud's prices have.
func (c Cost) Rounded() Cost {
	return Cost{Hourly: RoundHourly(c.Hourly), Monthly: RoundMonthly(c.Monthly)}
}

// ShareOf compares hourly rates. It is 0 if the whole costs nothing.
func (c Cost) ShareOf(whole Cost) float64 {
	if whole.Hourly <= 0 {
		return 0
	}
	return c.Hourly / whole.Hourly
}

// Times multiplies a cost.
func (c Cost) Times(factor float64) Cost {
	return Cost{Hourly: c.Hourly * factor, Monthly: c.Monthly * factor}
}

// RoundHourly keeps the six decimals that UpCloud's hourly prices have.
func RoundHourly(price float64) float64 { return math.Round(price*1e6) / 1e6 }

// RoundMonthly rounds to cents.
func RoundMonthly(price float64) float64 { return math.Round(price*100) / 100 }
