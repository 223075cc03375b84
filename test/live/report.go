package live

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/upcloud"
)

// Report is fit to publish. Of UpCloud's errors it holds only statuses and codes, as a message may name the account.
type Report struct {
	Date time.Time
	Zone string
	// Simulated is true if the API was not at UpCloud's own address.
	Simulated bool
	// Outcome says whether the run reached its end.
	Outcome string
	// Findings has every question, however early the run ended.
	Findings []Finding
}

// Finding is what the account showed of one question.
type Finding struct {
	// Unknown is a row of the table in docs/reference/limits.md, or the heading of other figures.
	Unknown, Question string
	Settled           bool
	// Answer starts with "yes" or "no" where the question allows. If the question is not settled, it says why.
	Answer string
	// How is the method that settled it.
	How string
}

// Markdown returns the report as a document.
func (r *Report) Markdown() string {
	var text strings.Builder
	fmt.Fprintf(&text, "# Live test of the Karpenter provider for UpCloud\n\n%s, zone %s. %s\n", r.Date.Format(time.DateOnly), r.Zone, r.Outcome)
	if r.Simulated {
		text.WriteString("\nThe API was not at UpCloud's own address, so this may say nothing about UpCloud.\n")
	}
	for i, f := range r.Findings {
		if i == 0 || r.Findings[i-1].Unknown != f.Unknown {
			fmt.Fprintf(&text, "\n## %s\n\n", f.Unknown)
		}
		if f.Settled {
			fmt.Fprintf(&text, "- %s\n  - Settled: %s\n  - How: %s\n", f.Question, f.Answer, f.How)
		} else {
			fmt.Fprintf(&text, "- %s\n  - Not settled: %s\n", f.Question, f.Answer)
		}
	}
	return text.String()
}

// reason is an error in our own words, which the report may quote.
type reason string

func (r reason) Error() string { return string(r) }

// publishable is as much of an error as the report may hold.
func publishable(err error) string {
	if own, ok := errors.AsType[reason](err); ok {
		return string(own)
	}
	if failure := upcloud.AsError(err); failure.Kind != "" {
		return fmt.Sprintf("the call to %s failed (%s, %s)", failure.Operation, failure.Kind, failure.Summary())
	}
	return "an unexpected failure"
}

func (r *run) report(outcome string) *Report {
	report := &Report{Date: time.Now().UTC(), Zone: r.Zone, Simulated: r.BaseURL != "", Outcome: outcome}
	for _, q := range questions {
		f, found := r.findings[q]
		switch {
		case q.whyNot != "":
			f.Answer = q.whyNot
		case !found:
			f.Answer = "the run ended before it got this far"
		case f.Settled:
			f.How = q.how
		}
		f.Unknown, f.Question = q.unknown, q.text
		report.Findings = append(report.Findings, f)
	}
	return report
}

// record stores a finding. It drops one that comes after an interrupt, which may only reflect a call that was cut
// short.
func (r *run) record(q *question, finding Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended() == nil {
		r.findings[q] = finding
	}
}

func (r *run) settle(q *question, format string, args ...any) {
	r.record(q, Finding{Settled: true, Answer: fmt.Sprintf(format, args...)})
}

func (r *run) unsettled(q *question, why error) { r.record(q, Finding{Answer: publishable(why)}) }

// observed answers with what a call showed, if it worked.
func (r *run) observed(q *question, yes bool, err error) {
	switch {
	case err != nil:
		r.unsettled(q, err)
	case yes:
		r.settle(q, "yes")
	default:
		r.settle(q, "no")
	}
}

// accepted answers whether a call was allowed. Only a refusal of the given kind means no.
func (r *run) accepted(q *question, err error, refusal upcloud.Kind) {
	if upcloud.KindOf(err) == refusal {
		r.settle(q, "no: %s", upcloud.AsError(err).Summary())
	} else {
		r.observed(q, true, err)
	}
}

// timed answers with the time since began, if the step worked.
func (r *run) timed(q *question, began time.Time, err error) {
	if err != nil {
		r.unsettled(q, err)
	} else {
		r.settle(q, "%s", rounded(r.Clock.Now().Sub(began)))
	}
}

func rounded(d time.Duration) time.Duration { return d.Round(10 * time.Millisecond) }
