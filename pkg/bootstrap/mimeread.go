package bootstrap

import (
	"cmp"
	"encoding/base64"
	"errors"
	"io"
	"mime"
	"mime/quotedprintable"
	"net/mail"
	"regexp"
	"strings"

	"github.com/jhillyerd/enmime/v2/mediatype"
)

const (
	maxNesting       = 8
	maxRepairedField = 1000
)

var (
	versionField = regexp.MustCompile(`(?im)^mime-version:`)

	errUnknownFormat = errors.New(`cloud-init would ignore this text; start it with "#!/bin/sh", "#cloud-config", ` +
		`"## template: jinja" or a MIME header, with no indent`)
)

// part is one piece of a MIME message, decoded.
type part struct {
	mediaType string
	filename  string
	// mergeType tells cloud-init how to combine this cloud-config with earlier ones.
	mergeType string
	body      string
}

// boundaryOf returns the boundary of a multipart message with a well-formed header, or "" for any other text.
func boundaryOf(text string) string {
	if formatOf(text) != typeMultipart {
		return ""
	}
	message, err := readHeader(text, closedMessageHeader)
	if err != nil || !message.closed {
		return ""
	}
	_, parameters, _ := mime.ParseMediaType(message.header.Get("Content-Type"))
	return parameters["boundary"]
}

// partsOf splits user data of any format into flat parts.
func partsOf(text string) ([]part, error) {
	switch format := formatOf(text); {
	case format == typeMultipart, format == "" && hasMIMEVersion(text):
		message, err := readHeader(text, closedMessageHeader)
		if err != nil {
			return nil, err
		}
		return readEntity(message, 0)
	case format != "":
		return []part{{mediaType: format, body: text}}, nil
	case loneURL.MatchString(text):
		// UpCloud fetches user data that is only a URL. Within a message, cloud-init has to.
		return []part{{mediaType: typeInclude, body: "#include\n" + text}}, nil
	default:
		return nil, errUnknownFormat
	}
}

// hasMIMEVersion looks for the field anywhere in the header, which is enough for cloud-init to read a text as a message.
func hasMIMEVersion(text string) bool {
	return versionField.MatchString(fields.FindString(envelopeLine.ReplaceAllString(text, "")))
}

func readEntity(e entity, depth int) ([]part, error) {
	mediaType, parameters, err := contentType(e.header.Get("Content-Type"))
	if err != nil {
		return nil, malformed(err)
	}
	if !strings.HasPrefix(mediaType, "multipart/") {
		return readLeaf(mediaType, e.header, e.body)
	}
	if depth == maxNesting {
		return nil, errors.New("the MIME message is nested too deeply; flatten it")
	}
	frames := framesOf(e.body, parameters["boundary"])
	if parameters["boundary"] == "" || len(frames) == 0 {
		return nil, errors.New(`the MIME message is malformed, and cloud-init would find no part in it; ` +
			`start each part with "--" and the boundary that Content-Type names`)
	}
	var parts []part
	for _, f := range frames {
		child, err := readHeader(f.text, closedPartHeader)
		if err != nil {
			return nil, err
		}
		if !child.closed && child.body == "" {
			continue
		}
		child.body = strings.TrimSuffix(child.body, f.lineEnd)
		inner, err := readEntity(child, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, inner...)
	}
	return parts, nil
}

// contentType also takes parameters that are repeated, empty or lack their quotes, as Python does.
func contentType(declared string) (string, map[string]string, error) {
	mediaType, parameters, err := mime.ParseMediaType(cmp.Or(declared, "text/plain"))
	// The repairs take more than linear time.
	if err == nil || len(declared) > maxRepairedField {
		return mediaType, parameters, err
	}
	mediaType, parameters, _, repairErr := mediatype.Parse(declared)
	// cloud-init would not know a type that itself needed repair.
	written, _, _ := strings.Cut(declared, ";")
	if repairErr != nil || mediaType == "" || !strings.EqualFold(strings.TrimSpace(written), mediaType) {
		return "", nil, err
	}
	return mediaType, parameters, nil
}

func decodeBody(encoding, body string) ([]byte, error) {
	switch strings.ToLower(encoding) {
	case "base64":
		// Python needs no padding, and skips an indent.
		return base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(body), ""), "="))
	case "quoted-printable":
		return io.ReadAll(quotedprintable.NewReader(strings.NewReader(body)))
	default:
		return []byte(body), nil
	}
}

func readLeaf(mediaType string, header mail.Header, body string) ([]part, error) {
	data, err := decodeBody(header.Get("Content-Transfer-Encoding"), body)
	if err != nil {
		return nil, malformed(err)
	}
	_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	leaf := part{mediaType: mediaType, filename: disposition["filename"], body: string(data)}
	leaf.mergeType = cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type"))
	if !strings.HasPrefix(mediaType, "text/") {
		return []part{leaf}, nil
	}
	leaf.body, err = repair(leaf.body)
	if err != nil || isBlank(leaf.body) {
		return nil, err
	}
	// For these types cloud-init goes by the first line.
	if mediaType == "text/plain" || mediaType == "text/x-not-multipart" || mediaType == typeScript {
		leaf.mediaType = formatOf(leaf.body)
		if leaf.mediaType == "" || leaf.mediaType == typeMultipart {
			return nil, errUnknownFormat
		}
	}
	return []part{leaf}, nil
}

func malformed(cause error) error {
	const summary = "the MIME message is malformed; check each part's Content-Type, and that its text is in its Content-Transfer-Encoding"
	return &quotingError{summary: summary, cause: cause}
}
