package timetable

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	// The image has no zone files.
	_ "time/tzdata"

	"k8s.io/utils/lru"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/advice"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
)

const (
	maxLength     = 1000
	minutesPerDay = 24 * 60
)

// span has its times in minutes from the midnight that begins one of its days.
type span struct {
	days       [7]bool
	start, end int
	zone       *time.Location
}

var (
	// parsed spares each plan the loading of time zones.
	parsed = lru.New(256)

	hoursForm = regexp.MustCompile(`^(\d\d?):([0-5]\d)-(\d\d?):([0-5]\d)$`)
	dashes    = regexp.MustCompile(`\s*[-–]\s*`)
)

func parseOnce(text string) Timetable {
	if known, found := parsed.Get(text); found {
		return known.(Timetable)
	}
	spans, err := parse(text)
	t := Timetable{Text: strings.Join(strings.Fields(text), " "), spans: spans}
	if err != nil {
		t = Timetable{Err: &advice.Error{
			Cause: fmt.Sprintf("the annotation %s cannot be read, as %v, so it stays awake", v1alpha1.AnnotationAwake, err),
			Fix:   `write days, hours and a time zone, such as "Mon-Fri 07:00-19:00, Sat 10:00-14:00 Europe/Helsinki"`,
		}}
	}
	parsed.Add(text, t)
	return t
}

// parse reads word by word. Hours take the days that were named last, or every day, and the zone that is named next, or
// else last.
func parse(text string) ([]span, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is over %d characters long", maxLength)
	}
	var spans []span
	var zone *time.Location
	days := [7]bool{true, true, true, true, true, true, true}
	daysUnused := false
	for word := range strings.FieldsSeq(strings.ReplaceAll(dashes.ReplaceAllString(text, "-"), ",", " ")) {
		first, last, isDays := parseDays(word)
		var err error
		switch {
		case isDays:
			if !daysUnused {
				days = [7]bool{}
			}
			for offset := range (last-first+7)%7 + 1 {
				days[(first+offset)%7] = true
			}
			daysUnused = true
		case word[0] >= '0' && word[0] <= '9':
			next := span{days: days}
			next.start, next.end, err = parseHours(word)
			spans = append(spans, next)
			daysUnused = false
		default:
			zone, err = parseZone(word)
			setZone(spans, zone)
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(spans) == 0 || daysUnused:
		return nil, errors.New("it lacks hours")
	case zone == nil:
		return nil, errors.New("it names no time zone")
	}
	setZone(spans, zone)
	return spans, nil
}

func setZone(spans []span, zone *time.Location) {
	for i := range spans {
		if spans[i].zone == nil {
			spans[i].zone = zone
		}
	}
}

func parseDays(word string) (first, last int, ok bool) {
	from, to, isRange := strings.Cut(word, "-")
	if !isRange {
		to = from
	}
	first, last = weekday(from), weekday(to)
	return first, last, first >= 0 && last >= 0
}

// weekday takes a day's English name, or at least its first three letters. It returns -1 for anything else.
func weekday(name string) int {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if len(name) >= 3 && strings.HasPrefix(strings.ToLower(day.String()), strings.ToLower(name)) {
			return int(day)
		}
	}
	return -1
}

func parseHours(word string) (start, end int, err error) {
	parts := hoursForm.FindStringSubmatch(word)
	if parts == nil {
		return 0, 0, fmt.Errorf("%.40q is not of the form 07:00-19:00", word)
	}
	minutes := func(hour, minute string) int {
		// The pattern has let only digits through.
		h, _ := strconv.Atoi(hour)
		m, _ := strconv.Atoi(minute)
		return h*60 + m
	}
	start, end = minutes(parts[1], parts[2]), minutes(parts[3], parts[4])
	switch {
	case start >= minutesPerDay || end > minutesPerDay:
		return 0, 0, fmt.Errorf("%q has an hour that no day has", word)
	case start == end:
		return 0, 0, fmt.Errorf("%q ends when it begins; a whole day is 00:00-24:00", word)
	case end < start:
		end += minutesPerDay
	}
	return start, end, nil
}

func parseZone(word string) (*time.Location, error) {
	zone, err := time.LoadLocation(word)
	// Local would differ between the controller and a laptop.
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("%.40q is neither a day nor a time zone", word)
	}
	return zone, nil
}
