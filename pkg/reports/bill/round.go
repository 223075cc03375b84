// Package bill says where a cluster's money goes.
package bill

import "math"

// RoundHourly keeps the six decimals that UpCloud's hourly prices have.
func RoundHourly(price float64) float64 { return math.Round(price*1e6) / 1e6 }

// RoundMonthly rounds to cents.
func RoundMonthly(price float64) float64 { return math.Round(price*100) / 100 }
