// Command linelength fails if a Go file in the checkout has a line of over 140 columns. Run it from the top folder.
//
// Test code has long lines that are older than the rule. They are excused by their digests in excused.txt, so they may
// move, but must be wrapped when they are edited. Shipped code has no such excuse.
package main

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	limit       = 140
	tabWidth    = 4
	excusedFile = "hack/linelength/excused.txt"
)

// unbreakable matches a marker or directive, a comment that is one URL, and a struct field that ends in its tag.
var unbreakable = regexp.MustCompile("^\\s*(// \\+|//go:|// https?://\\S+$|\\w+ +\\S+ +`\\w+:\"[^`]*`$)")

type longLine struct {
	path          string
	number, width int
	digest        string
}

func (l longLine) shipped() bool {
	inProduct := strings.HasPrefix(l.path, "pkg/") || strings.HasPrefix(l.path, "cmd/")
	return inProduct && !strings.HasSuffix(l.path, "_test.go")
}

func main() {
	rewrite := flag.Bool("rewrite", false, "Write excused.txt again from the long lines that test code has now.")
	flag.Parse()
	log.SetFlags(0)
	if err := run(*rewrite); err != nil {
		log.Fatal(err)
	}
}

func run(rewrite bool) error {
	lines, err := longLines(os.DirFS("."))
	if err != nil {
		return err
	}
	if rewrite {
		if err := os.WriteFile(excusedFile, []byte(excuses(lines)), 0o644); err != nil {
			return err
		}
	}
	excused, err := os.ReadFile(excusedFile)
	if err != nil {
		return err
	}
	refused := unexcused(lines, strings.Fields(string(excused)))
	for _, line := range refused {
		fmt.Printf("%s:%d: %d columns\n", line.path, line.number, line.width)
	}
	if len(refused) > 0 {
		return fmt.Errorf("wrap these lines to %d columns, counting a tab as %d", limit, tabWidth)
	}
	return nil
}

// longLines skips hidden folders, such as .cache, and generated files.
func longLines(root fs.FS) (found []longLine, _ error) {
	err := fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && path != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") || strings.HasPrefix(entry.Name(), "zz_generated") {
			return nil
		}
		source, err := fs.ReadFile(root, path)
		for i, text := range strings.Split(string(source), "\n") {
			if width(text) > limit && !unbreakable.MatchString(text) {
				found = append(found, longLine{path: path, number: i + 1, width: width(text), digest: digest(text)})
			}
		}
		return err
	})
	return found, err
}

func width(text string) (columns int) {
	for _, character := range text {
		if character == '\t' {
			columns += tabWidth - columns%tabWidth
		} else {
			columns++
		}
	}
	return columns
}

// digest ignores the spacing, which gofmt changes when a neighbouring line does.
func digest(text string) string {
	sum := sha256.Sum256([]byte(strings.Join(strings.Fields(text), " ")))
	return fmt.Sprintf("%x", sum[:4])
}

func unexcused(lines []longLine, excused []string) []longLine {
	return slices.DeleteFunc(slices.Clone(lines), func(line longLine) bool {
		return !line.shipped() && slices.Contains(excused, line.digest)
	})
}

func excuses(lines []longLine) string {
	var digests []string
	for _, line := range lines {
		if !line.shipped() {
			digests = append(digests, line.digest+"\n")
		}
	}
	slices.Sort(digests)
	return strings.Join(slices.Compact(digests), "")
}
