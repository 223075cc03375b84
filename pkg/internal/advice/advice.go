// Package advice carries a problem's fix beside its cause, so that nobody has to find it in a message.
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
