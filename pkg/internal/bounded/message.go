package bounded

import "strings"

// Message shortens a text to fit an event or a condition. It keeps both ends: one names the field, the other the fix.
func Message(text string) string {
	const end = 450
	if len(text) <= 2*end {
		return text
	}
	return strings.ToValidUTF8(text[:end]+" ... "+text[len(text)-end:], "")
}
