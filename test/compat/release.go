package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// The files that are captured from each release.
const (
	ObjectsFile = "objects.yaml"
	AccountFile = "account.yaml"
)

// Release is a released commit, with the objects and servers that its binary stored.
type Release struct {
	// Commit is abbreviated to seven digits.
	Commit string
	dir    string
}

// Latest returns the release that the snapshot's facts describe.
func (s Snapshot) Latest() (Release, error) {
	commit, err := s.Read("commit")
	return s.release(string(commit)), err
}

// Releases returns every release that was captured.
func (s Snapshot) Releases() ([]Release, error) {
	folders, err := os.ReadDir(filepath.Join(s.dir, "captured"))
	var releases []Release
	for _, folder := range folders {
		releases = append(releases, s.release(folder.Name()))
	}
	return releases, err
}

// Release returns the release of a commit, or the latest if the commit is "".
func (s Snapshot) Release(commit string) (Release, error) {
	if commit == "" {
		return s.Latest()
	}
	releases, err := s.Releases()
	if err != nil {
		return Release{}, err
	}
	var known []string
	for _, release := range releases {
		if strings.HasPrefix(commit, release.Commit) {
			return release, nil
		}
		known = append(known, release.Commit)
	}
	return Release{}, fmt.Errorf("%s is not a released commit; use one of %s", commit, strings.Join(known, ", "))
}

func (s Snapshot) release(commit string) Release {
	short := fmt.Sprintf("%.7s", commit)
	return Release{Commit: short, dir: filepath.Join(s.dir, "captured", short)}
}

// Read returns one of the captured files.
func (r Release) Read(name string) ([]byte, error) {
	return os.ReadFile(filepath.Join(r.dir, name))
}

// Write replaces one of the captured files.
func (r Release) Write(name string, content []byte) error {
	if err := os.MkdirAll(r.dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, name), content, 0o644)
}
