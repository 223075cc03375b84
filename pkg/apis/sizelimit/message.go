package sizelimit

import "strings"

// Message shortens a text to fit an event or a condition. It keeps both ends: one names the field, the other the fix.
func Message(text string) string {
	const end, gap = 497, " ... "
	if len(text) <= 2*end+len(gap) {
		return text
	}
	return strings.ToValidUTF8(text[:end]+gap+text[len(text)-end:], "")
}
