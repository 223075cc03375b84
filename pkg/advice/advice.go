// Package advice has an error type that keeps a problem's cause and its fix in separate fields, so that callers need
// not parse messages.
package advice

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/samber/lo"
)

// Error is a problem that the user can fix.
type Error struct{ Cause, Fix string }

func (e *Error) Error() string { return e.Cause + ": " + e.Fix }

// Of returns the cause and the fix of an *Error. Any other error is its own cause, and gets the fallback.
func Of(err error, fallback string) (cause, fix string) {
	if advised, ok := errors.AsType[*Error](err); ok {
		return advised.Cause, advised.Fix
	}
	return err.Error(), fallback
}

// Split returns the errors that errors.Join has combined, however deeply. It returns none for nil.
func Split(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return lo.FlatMap(joined.Unwrap(), func(err error, _ int) []error { return Split(err) })
	}
	return lo.Compact([]error{err})
}

// Count gives "1 server" or "2 servers".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Printable keeps text from the cluster or the account from breaking a table or steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
