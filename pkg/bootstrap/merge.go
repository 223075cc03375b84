package bootstrap

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
)

const (
	// joinFilename sorts last, as cloud-init runs scripts in the order of their names, runcmd among them. The join step
	// is a script, because a cloud-config could override the user's, or be overridden by it.
	joinFilename = "zzz-karpenter-join"
	// appendLists keeps one source's runcmd or write_files from replacing the other's.
	appendLists = "list(append)+dict(no_replace,recurse_list)+str()"
	// minHeaderSize is less than any part's headers take.
	minHeaderSize = 100
)

var (
	unsafeInFilename = regexp.MustCompile(`[^A-Za-z0-9_.-]`)
	notPlainASCII    = regexp.MustCompile(`[^\t\n -~]`)
)

// merge returns the sources, and then the join script if there is one, as one MIME message.
func merge(sources []Source, joinScript string) (string, error) {
	var all []part
	var size int
	taken := map[string]bool{"runcmd": true}
	for i, source := range sources {
		parts, err := partsOf(source.Text)
		if err != nil {
			return "", source.wrap(err)
		}
		for _, p := range parts {
			// Naming the parts and choosing a boundary take more than linear time, so stop once they cannot fit.
			size += minHeaderSize + len(p.filename) + len(p.body)
			if size > MaxSize {
				return "", source.wrap(tooLarge(size))
			}
			if err := p.check(joinScript != ""); err != nil {
				return "", source.wrap(err)
			}
			if i > 0 && p.mergeType == "" && (p.mediaType == typeCloudConfig || innerFormatOf(p.body) == typeCloudConfig) {
				p.mergeType = appendLists
			}
			if source.Masked {
				p = part{mediaType: p.mediaType, body: Mask + "\n"}
			}
			p.filename = freeName(cmp.Or(p.filename, fmt.Sprintf("part-%03d", len(all)+1)), taken)
			all = append(all, p)
		}
	}
	if joinScript != "" {
		all = append(all, part{mediaType: typeScript, filename: joinFilename, body: joinScript})
	}
	return writeMessage(all), nil
}

func (p *part) check(joining bool) error {
	switch {
	case p.mediaType == typeCloudConfig:
		return checkCloudConfig(p.body, joining)
	case p.mediaType == typeJinja && formatOf(p.body) != typeJinja:
		return errors.New(`a text/jinja2 part must start with "## template: jinja"`)
	default:
		return nil
	}
}

// freeName keeps the user's name, and so the order of their scripts, unless it is taken or would run after the join.
func freeName(name string, taken map[string]bool) string {
	name = unsafeInFilename.ReplaceAllString(name, "_")
	if name >= "zzz" {
		name = "zzy-" + name
	}
	for taken[name] {
		name += "_"
	}
	taken[name] = true
	return name
}

func writeMessage(parts []part) string {
	boundary := "karpenter-boundary"
	for n := 1; slices.ContainsFunc(parts, func(p part) bool { return strings.Contains(p.body, "--"+boundary) }); n++ {
		boundary = fmt.Sprintf("karpenter-%d-boundary", n)
	}
	var out strings.Builder
	fmt.Fprintf(&out, "Content-Type: %s; boundary=%q\nMIME-Version: 1.0\n", typeMultipart, boundary)
	for _, p := range parts {
		fmt.Fprintf(&out, "\n--%s\nContent-Type: %s; charset=\"utf-8\"\nContent-Disposition: attachment; filename=%q\n",
			boundary, p.mediaType, p.filename)
		if p.mergeType != "" {
			fmt.Fprintf(&out, "Merge-Type: %s\n", p.mergeType)
		}
		// cloud-init garbles anything but ASCII in a part that is not encoded.
		if notPlainASCII.MatchString(p.body) {
			out.WriteString("Content-Transfer-Encoding: base64\n")
			p.body = strings.Join(lo.ChunkString(base64.StdEncoding.EncodeToString([]byte(p.body)), 76), "\n")
		}
		out.WriteString("\n" + p.body)
	}
	fmt.Fprintf(&out, "\n--%s--\n", boundary)
	return out.String()
}
