// Package advice has an error type that keeps a problem's cause and its fix in separate fields, so that callers need
// not parse messages.
package advice

import "errors"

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
