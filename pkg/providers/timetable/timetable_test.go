package timetable_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/v1alpha1"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/pricing"
	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/providers/timetable"
)

func TestTimetable(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Timetable")
}

const office = "Mon-Fri 07:00-19:00 Europe/Helsinki"

func of(awake string, until ...string) timetable.Timetable {
	return timetable.Of(&metav1.ObjectMeta{Annotations: map[string]string{
		v1alpha1.AnnotationAwake: awake, v1alpha1.AnnotationAwakeUntil: lo.FirstOrEmpty(until),
	}})
}

func utc(text string) time.Time { return lo.Must(time.Parse("2006-01-02 15:04", text)) }

var _ = Describe("A timetable", func() {
	// 4 January 2027 is a Monday. Helsinki's clocks change on 28 March and 31 October.
	DescribeTable("gives the next time awake, in UTC", func(text, now, start, end string) {
		hours := of(text)
		Expect(hours.Err).NotTo(HaveOccurred())
		Expect(hours.Next(utc(now))).To(And(
			HaveField("Start", BeTemporally("==", utc(start))), HaveField("End", BeTemporally("==", utc(end)))))
		Expect(hours.Asleep(utc(now))).To(Equal(now < start))
	},
		Entry("a minute before it wakes", office, "2027-01-04 04:49", "2027-01-04 04:50", "2027-01-04 17:00"),
		Entry("as it wakes", office, "2027-01-04 04:50", "2027-01-04 04:50", "2027-01-04 17:00"),
		Entry("as it ends", office, "2027-01-04 17:00", "2027-01-05 04:50", "2027-01-05 17:00"),
		Entry("over a weekend that begins summer time", office, "2027-03-26 17:00", "2027-03-29 03:50", "2027-03-29 16:00"),
		Entry("over one that ends it", office, "2027-10-29 16:00", "2027-11-01 04:50", "2027-11-01 17:00"),
		Entry("in a night that is an hour longer", "Sat 22:00-06:00 Europe/Helsinki", "2027-10-31 03:30", "2027-10-30 18:50",
			"2027-10-31 04:00"),
		Entry("from an hour that is skipped", "Sun 03:30-05:00 Europe/Helsinki", "2027-03-27 12:00", "2027-03-28 01:20",
			"2027-03-28 02:00"),
		Entry("after midnight", "Fri 22:00-06:00 UTC", "2027-01-09 05:00", "2027-01-08 21:50", "2027-01-09 06:00"),
		Entry("a week ahead", "Mon 07:00-08:00 Pacific/Kiritimati", "2027-01-03 18:00", "2027-01-10 16:50", "2027-01-10 18:00"),
		Entry("waking on the day before", "Tue 00:00-01:00 UTC", "2027-01-04 23:55", "2027-01-04 23:50", "2027-01-05 01:00"),
		Entry("with days that wrap", "Fri-Mon 10:00-11:00 UTC", "2027-01-04 12:00", "2027-01-08 09:50", "2027-01-08 11:00"),
		Entry("with whole days joined", "Sat-Sun 00:00-24:00 UTC", "2027-01-06 12:00", "2027-01-08 23:50", "2027-01-11 00:00"),
		Entry("with a list of days", "Mon,Wed 8:00-9:00, 13:00-14:00 UTC", "2027-01-06 09:00", "2027-01-06 12:50", "2027-01-06 14:00"),
		Entry("with a zone for each span", office+", Sat 10:00-14:00 UTC", "2027-01-09 00:00", "2027-01-09 09:50", "2027-01-09 14:00"),
		Entry("with the zone first", "Europe/Helsinki Sat 10:00-14:00", "2027-01-09 00:00", "2027-01-09 07:50", "2027-01-09 12:00"),
		Entry("with a dash in the zone", "10:00-14:00 Etc/GMT-2", "2027-01-09 00:00", "2027-01-09 07:50", "2027-01-09 12:00"),
		Entry("as a word processor writes it", " monday – FRIDAY\u00a007:00 – 19:00 UTC\n", "2027-01-09 00:00", "2027-01-11 06:50",
			"2027-01-11 19:00"),
	)

	DescribeTable("stays awake if it cannot be read", func(text, cause string) {
		hours := of(text)
		Expect(hours.Err).To(MatchError(And(ContainSubstring(v1alpha1.AnnotationAwake), ContainSubstring(cause))))
		Expect(hours.Asleep(utc("2027-01-03 01:00"))).To(BeFalse())
		Expect(hours.Monthly(pricing.PlanPrice(1, 0))).To(Equal(672.0))
	},
		Entry(nil, "", "lacks hours"),
		Entry(nil, "Mon-Fri UTC", "lacks hours"),
		Entry(nil, office+", Sat", "lacks hours"),
		Entry(nil, "Mon-Fri 07:00-19:00", "names no time zone"),
		Entry(nil, "Mon-Fri 07:00-19:00 Europe/Helsinky", "neither a day nor a time zone"),
		Entry(nil, "Mon-Fri 07:00-19:00 Local", "neither a day nor a time zone"),
		Entry(nil, "Mon-Fri 07:00-19:00 ../../etc/passwd", "neither a day nor a time zone"),
		Entry(nil, "Mo-Fr 07:00-19:00 UTC", "neither a day nor a time zone"),
		Entry(nil, "0 7 * * 1-5", "not of the form"),
		Entry(nil, "07:00-24:01 UTC", "no day has"),
		Entry(nil, "07:00-07:00 UTC", "ends when it begins"),
		Entry("too long", strings.Repeat(office+",", 100), "over 1000 characters"),
	)

	It("is awake until a given time, and on into a span", func() {
		hours := of(office, "2027-01-04T07:00:00+02:00")
		Expect(hours.Asleep(utc("2027-01-03 12:00"))).To(BeFalse())
		Expect(hours.Next(utc("2027-01-03 12:00")).End).To(BeTemporally("==", utc("2027-01-04 17:00")))
		Expect(hours.Asleep(utc("2027-01-04 17:00"))).To(BeTrue())
		Expect(of(office, "tomorrow").Err).To(MatchError(ContainSubstring(v1alpha1.AnnotationAwakeUntil)))
		Expect(of(office, "tomorrow").Asleep(utc("2027-01-03 12:00"))).To(BeFalse())
	})

	DescribeTable("counts each started hour of a week",
		func(text string, hours float64) { Expect(of(text).BilledHours()).To(Equal(hours)) },
		Entry(nil, office, 65.0),
		Entry(nil, "Mon-Fri 07:15-19:00 UTC", 60.0),
		Entry(nil, "Sun-Fri 00:00-24:00 Asia/Tokyo", 145.0),
		Entry(nil, "00:00-24:00 UTC", 0.0),
	)
})
