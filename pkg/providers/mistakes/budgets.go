package mistakes

import (
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
)

// InBudgets finds the disruption budgets whose schedule the CRD accepts and Karpenter core cannot use. Core reports
// neither case.
func InBudgets(pool *karpv1.NodePool) []Mistake {
	var found []Mistake
	for i, budget := range pool.Spec.Disruption.Budgets {
		if budget.Schedule == nil {
			continue
		}
		field := fmt.Sprintf("spec.disruption.budgets[%d].schedule %.100q", i, *budget.Schedule)
		// This is the text that core parses.
		schedule, err := cron.ParseStandard("TZ=UTC " + *budget.Schedule)
		switch {
		case err != nil:
			found = append(found, Mistake{
				Reason: InvalidSchedule,
				Cause: fmt.Sprintf("%s cannot be read (%.200v), so no node of the pool is consolidated or replaced for drift, at any time",
					field, err),
				Fix: `write five cron fields; the days of the week run from sun (0) to sat (6), so a weekend is "sat,sun"`,
			})
		// The parser looks five years ahead. Starting in a leap year, it finds every date that exists.
		case schedule.Next(time.Date(2024, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero():
			found = append(found, Mistake{
				Reason: InvalidSchedule,
				Cause:  field + " names a date that never comes, and Karpenter then applies the budget at all times",
				Fix:    "correct the day or the month, or remove the budget",
			})
		}
	}
	return found
}
