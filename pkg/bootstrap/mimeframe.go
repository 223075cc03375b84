package bootstrap

import (
	"errors"
	"net/mail"
	"regexp"
	"strings"
)

// This file finds where a header and a part end, by the rules of Python's email package, which cloud-init reads with.
// Go's MIME libraries have other rules: they refuse a header that no blank line ends or take a script's lines for more
// of it, and they cut a script off at a line that only resembles a boundary.

var (
	// Python's email package may start a message with this line.
	envelopeLine = regexp.MustCompile(`^From .*\n`)
	// fields are the lines that Python takes for a header. The group is the last field's name.
	fields = regexp.MustCompile(`^(?:([!-9;-~]+):.*\n(?:[ \t].*\n)*)*`)
	// A header that ends with a blank line may also have odd names, such as one with a space.
	closedPartHeader    = regexp.MustCompile("^(?:[\\w!#$%&'*+.^`|~-][\\w !#$%&'*+.^`|~-]*:.*\n(?:[ \t].*\n)*)*\r?\n")
	closedMessageHeader = regexp.MustCompile(`^(?:[^ \t\n:][^\n:]*:.*\n(?:[ \t].*\n)*|:.*\n)*\r?\n`)
	usualField          = regexp.MustCompile(`(?i)^(|content-.*|x-.*|mime-version|merge-type|launch-index|` +
		`number-attachments|from|to|subject|date)$`)
	boothookField = regexp.MustCompile(`(?im)^content-type:\s*` + typeBoothook)
	encodingField = regexp.MustCompile(`(?im)^content-transfer-encoding:\s*(base64|quoted-printable)`)

	errOpenHeader = errors.New("a MIME part's first lines would be taken for headers and lost; put a blank line after its headers")
)

// entity is a message or one of its parts, not yet decoded.
type entity struct {
	header mail.Header
	body   string
	// closed is true when a blank line ends the header.
	closed bool
}

// readHeader ends a header at a blank line, or else at the first line that is no field.
func readHeader(text string, closedHeader *regexp.Regexp) (entity, error) {
	text = text[len(envelopeLine.FindString(text)):]
	open := fields.FindStringSubmatch(text)
	head := closedHeader.FindString(text)
	// A first line such as "## template: jinja" looks like a field with an odd name.
	if rest := text[len(open[0]):]; strings.HasPrefix(rest, "#") && formatOf(rest) != "" {
		head = ""
	}
	// So does a command such as "chown a:b c", with which a boothook may start.
	hasOddFields := !isBlank(strings.TrimPrefix(head, open[0]))
	if boothookField.MatchString(open[0]) && hasOddFields && !encodingField.MatchString(head) && formatOf(text[len(head):]) == "" {
		head = ""
	}
	e := entity{closed: head != ""}
	if !e.closed {
		head = open[0]
		if !usualField.MatchString(open[1]) {
			return e, errOpenHeader
		}
	}
	e.body = text[len(head):]
	if isBlank(head) {
		return e, nil
	}
	message, err := mail.ReadMessage(strings.NewReader(head))
	if err != nil {
		return e, malformed(err)
	}
	e.header = message.Header
	return e, nil
}

// frame is the text between two boundaries.
type frame struct {
	text string
	// lineEnd is the line ending that text ends with. It belongs to the next boundary, but may also be the blank line after a header.
	lineEnd string
}

// framesOf splits a multipart body. Only a line that is the boundary and nothing else ends a part, and the closing one may be missing.
func framesOf(body, boundary string) []frame {
	opening := "--" + boundary
	closing := opening + "--"
	var frames []frame
	start, end := -1, 0
	var crlf bool
	finish := func() {
		if start >= 0 {
			f := frame{text: body[start:end], lineEnd: "\n"}
			if crlf && strings.HasSuffix(f.text, "\r\n") {
				f.lineEnd = "\r\n"
			}
			frames = append(frames, f)
		}
	}
	last := len(strings.TrimRight(body, " \t\r\n"))
	for line := range strings.Lines(body) {
		bare := strings.TrimRight(line, " \t\r\n")
		// Python would leave a last line such as "--boundary--\" in the part, where it fails as a command or as YAML.
		isLast := end+len(line) >= last
		if bare == closing || (isLast && strings.HasPrefix(bare, closing)) {
			break
		}
		if bare == opening {
			finish()
			start = end + len(line)
			crlf = strings.HasSuffix(line, "\r\n")
		}
		end += len(line)
	}
	finish()
	return frames
}
