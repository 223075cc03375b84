// Package timetable reads the hours in which a NodePool or a CapacityBuffer is awake.
package timetable

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
)

const (
	// Lead is how long before each span its object wakes, so that servers can boot and pods can start.
	Lead = 10 * time.Minute
	// drainTime is how long a server is billed beyond the end of a span.
	drainTime = 2 * time.Minute
	day       = 24 * time.Hour
	week      = 7 * day
)

// Timetable is that of one object. The zero value is always awake.
type Timetable struct {
	// Err is an *advice.Error if an annotation cannot be read. The object is then always awake.
	Err   error
	Text  string
	spans []span
	until time.Time
}

// Of reads an object's annotations.
func Of(object metav1.Object) Timetable {
	annotations := object.GetAnnotations()
	var t Timetable
	if text, set := annotations[v1alpha1.AnnotationAwake]; set {
		t = parseOnce(text)
	}
	if text := strings.TrimSpace(annotations[v1alpha1.AnnotationAwakeUntil]); text != "" && t.Err == nil {
		var err error
		if t.until, err = time.Parse(time.RFC3339, text); err != nil {
			return Timetable{Err: &advice.Error{
				Cause: fmt.Sprintf("the annotation %s is %.60q, which is no time, so it stays awake", v1alpha1.AnnotationAwakeUntil, text),
				Fix:   "write a date, a time and an offset, such as 2027-01-31T22:00:00+02:00, or remove the annotation",
			}}
		}
	}
	return t
}

// Sleeps reports whether there is a timetable that can be read.
func (t Timetable) Sleeps() bool { return len(t.spans) > 0 }

// Period is a time awake, from Lead before a span until its end.
type Period struct{ Start, End time.Time }

// Due is when pods should be running.
func (p Period) Due() time.Time { return p.Start.Add(Lead) }

// Next returns the period that now is in, or else the one that comes next. It is zero unless the timetable Sleeps.
func (t Timetable) Next(now time.Time) Period {
	if !t.Sleeps() {
		return Period{}
	}
	all := t.periods(now.Add(-2*day), now.Add(week+day))
	if now.Before(t.until) {
		all = append(all, Period{Start: now, End: t.until})
	}
	for _, period := range merged(all) {
		if now.Before(period.End) {
			return period
		}
	}
	return Period{}
}

func (t Timetable) Asleep(now time.Time) bool { return now.Before(t.Next(now).Start) }

// periods returns those that begin on the days from one time to another.
func (t Timetable) periods(from, to time.Time) []Period {
	var all []Period
	for _, s := range t.spans {
		year, month, date := from.In(s.zone).Date()
		for last := date + int(to.Sub(from)/day); date <= last; date++ {
			at := func(minute int) time.Time { return time.Date(year, month, date, 0, minute, 0, 0, s.zone) }
			if s.days[at(minutesPerDay/2).Weekday()] {
				all = append(all, Period{Start: at(s.start).Add(-Lead), End: at(s.end)})
			}
		}
	}
	return all
}

// merged sorts periods, and joins those that touch.
func merged(periods []Period) []Period {
	slices.SortFunc(periods, func(a, b Period) int { return a.Start.Compare(b.Start) })
	var all []Period
	for _, period := range periods {
		last := len(all) - 1
		if last < 0 || period.Start.After(all[last].End) {
			all = append(all, period)
		} else if period.End.After(all[last].End) {
			all[last].End = period.End
		}
	}
	return all
}

// BilledHours returns the hours that a week's servers are billed, as each hour that has begun counts in full. It is 0 for a
// timetable that is always awake.
func (t Timetable) BilledHours() float64 {
	// No clock changes in this January. The week in the middle is the one that counts.
	first := time.Date(2024, time.January, 8, 0, 0, 0, 0, time.UTC)
	var hours float64
	for _, period := range merged(t.periods(first.Add(-week), first.Add(2*week))) {
		if !period.Start.Before(first) && period.Start.Before(first.Add(week)) {
			hours += math.Ceil((period.End.Sub(period.Start) + drainTime).Hours())
		}
	}
	return hours
}

// Monthly returns what a server's place costs in a month. Servers that are bought anew after each sleep never reach
// UpCloud's monthly cap.
func (t Timetable) Monthly(price pricing.Price) float64 {
	return cmp.Or(price.Hourly*pricing.MonthHours*t.BilledHours()/week.Hours(), price.Monthly)
}
