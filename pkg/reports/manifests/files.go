package manifests

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenter-upcloud/karpenter-provider-upcloud/pkg/apis/sizelimit"
)

const (
	downloadTimeout = 2 * time.Minute
	stdinPath       = "-"
	// A List is decoded whole, which takes about 50 times its size in memory. maxFileBytes holds some 5,000 workloads
	// as `kubectl get -o yaml` saves them. maxInputBytes is for all files together.
	maxFileBytes  = 32 << 20
	maxInputBytes = 128 << 20
	// A file may decode to at most expansionBytes plus expansionFactor times its own size. Only YAML aliases can get
	// near that.
	expansionBytes  = 16 << 20
	expansionFactor = 8
)

// lineFeeds turns YAML's other line ends into the one at which kubectl's reader finds the next document.
var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Load reads files, folders, glob patterns and URLs, and standard input for "-". It fails only for a file that cannot
// be read. What is wrong inside one is in the Flaws of the result.
func Load(ctx context.Context, names []string, recursive bool) (*Set, error) {
	m := &Set{origins: map[client.Object]Origin{}, written: map[client.Object][]byte{}}
	m.Source = strings.Join(lo.Map(names, func(name string, _ int) string { return sourceName(name) }), ", ")
	paths, err := expand(names, recursive)
	if err != nil {
		return nil, err
	}
	if len(paths) == 0 {
		message := fmt.Sprintf("%s has no file that ends in %s", m.Source, strings.Join(resource.FileExtensions, ", "))
		if !recursive {
			message += "; give -R to read the folders in it"
		}
		return nil, errors.New(message)
	}
	texts, err := readAll(ctx, paths)
	if err != nil {
		return nil, err
	}
	for i, text := range texts {
		source := sourceName(paths[i])
		text = lineFeeds.Replace(text)
		if err := screen(text); err != nil {
			m.addFlaw(Origin{File: source}, err.Error(), "")
			continue
		}
		m.decode(ctx, source, text)
	}
	m.sort()
	return m, ctx.Err()
}

// ParseFile reads one file of another kind as Load would, and names it in any error of the parser.
func ParseFile[T any](ctx context.Context, path string, parse func(text string) (T, error)) (parsed T, err error) {
	texts, err := readAll(ctx, []string{path})
	if err != nil {
		return parsed, err
	}
	if parsed, err = parse(lineFeeds.Replace(texts[0])); err != nil {
		err = fmt.Errorf("%s: %w", sourceName(path), err)
	}
	return parsed, err
}

// readAll applies the limits on size, so that input over them is refused before any time goes into decoding it.
func readAll(ctx context.Context, paths []string) ([]string, error) {
	var texts []string
	total := 0
	for _, path := range paths {
		source := sourceName(path)
		text, err := readText(ctx, path, maxFileBytes+1)
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", source, err)
		}
		if len(text) > maxFileBytes {
			return nil, fmt.Errorf("%s is over the limit of %d bytes; "+
				"leave out the kinds that are not needed, or save each namespace to its own file", source, maxFileBytes)
		}
		total += len(text)
		if total > maxInputBytes {
			return nil, fmt.Errorf("%s takes the input over the limit of %d bytes; leave out the kinds that are not needed",
				source, maxInputBytes)
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// screen refuses a text that would decode to too much, or of which kubectl's decoder would silently drop a part.
func screen(text string) error {
	malformed, refused := sizelimit.Documents(text, expansionBytes+expansionFactor*len(text), runTogether)
	// kubectl's decoder ignores whatever follows the end of a YAML document. A stream of JSON objects is fine, as it
	// needs no separators.
	hasTail := malformed != nil && strings.HasSuffix(malformed.Error(), "<document start>")
	if hasTail && json.NewDecoder(strings.NewReader(text)).Decode(&struct{}{}) != nil {
		return fmt.Errorf("%w; check the indentation, and put a line of --- between two objects", malformed)
	}
	return refused
}

// runTogether refuses objects with no separator between them, as `cat` and `>>` leave them. Only the last would be read.
func runTogether(document *yaml.Node) error {
	root := lo.FirstOr(document.Content, document)
	seen := false
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if key := root.Content[i]; key.Value == "kind" {
			if seen {
				return fmt.Errorf("line %d: a document has a second kind; put a line of --- between two objects", key.Line)
			}
			seen = true
		}
	}
	return nil
}

// expand lists the files of glob patterns and folders. kubectl's resource builder is not used for this, because it also decodes the
// files, with no limit on their size.
func expand(names []string, recursive bool) ([]string, error) {
	var paths []string
	for _, name := range names {
		if name == stdinPath || isURL(name) {
			paths = append(paths, name)
			continue
		}
		matches := []string{name}
		if _, err := os.Stat(name); err != nil {
			if matches, _ = filepath.Glob(name); len(matches) == 0 {
				return nil, err
			}
		}
		for _, match := range matches {
			files, err := resource.ExpandPathsToFileVisitors(nil, match, recursive, resource.FileExtensions, nil)
			if err != nil {
				return nil, err
			}
			for _, file := range files {
				paths = append(paths, file.(*resource.FileVisitor).Path)
			}
		}
	}
	return lo.UniqBy(paths, filepath.Clean), nil
}

func isURL(path string) bool {
	return strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://")
}

// sourceName leaves out the user and the query of a URL, as either may hold a token.
func sourceName(path string) string {
	if path == stdinPath {
		return "standard input"
	}
	if !isURL(path) {
		return path
	}
	address, err := url.Parse(path)
	if err != nil {
		return "the URL"
	}
	return address.Scheme + "://" + address.Host + address.Path
}

// readText returns at most limit bytes. An interrupt ends it even while it waits for a terminal or a pipe.
func readText(ctx context.Context, path string, limit int) (string, error) {
	var text strings.Builder
	read := lo.Async(func() error {
		file, err := openSource(ctx, path)
		if err != nil {
			return err
		}
		defer file.Close()
		decoded := transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
		_, err = io.Copy(&text, io.LimitReader(decoded, int64(limit)))
		return err
	})
	select {
	case <-ctx.Done():
		return "", errors.New("interrupted")
	case err := <-read:
		// Unwrap a url.Error, whose text has the whole URL and so perhaps a token.
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err
		}
		return text.String(), err
	}
}

func openSource(ctx context.Context, path string) (io.ReadCloser, error) {
	if path == stdinPath {
		return io.NopCloser(os.Stdin), nil
	}
	if !isURL(path) {
		return os.Open(path) //nolint:gosec // the user names the file
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, errors.Join(fmt.Errorf("the server answered %s", response.Status), response.Body.Close())
	}
	return response.Body, nil
}
