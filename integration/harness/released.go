package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

// latestRelease is the commit that today's build must share a fleet with.
const latestRelease = "7b9e317"

var errNoHistory = errors.New("the latest release is built from git history, and this copy lacks commit " + latestRelease)

// Released returns the same box with the latest release as its toolberth. Without git
// history it skips the test, or fails it if CI is set.
func (b *Box) Released() *Box {
	b.tb.Helper()
	path, err := buildRelease()
	if errors.Is(err, errNoHistory) && os.Getenv("CI") == "" {
		b.tb.Skip(err)
	} else if err != nil {
		b.tb.Fatal(err)
	}
	released := *b
	released.binary = path
	return &released
}

// buildRelease keeps the binary in the user's cache folder, since a commit never changes.
var buildRelease = sync.OnceValues(func() (string, error) {
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "toolberth-releases")
	binary := filepath.Join(cache, latestRelease, "toolberth")
	if path, err := exec.LookPath(binary); err == nil {
		return path, nil
	}
	if err := run(root, "git", "cat-file", "-e", latestRelease+"^{commit}"); err != nil {
		return "", fmt.Errorf("%w: %w", errNoHistory, err)
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	source, err := os.MkdirTemp(cache, "source-")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(source) }()
	built := filepath.Join(source, "built")
	for _, command := range [][]string{
		{"git", "-C", root, "archive", "-o", filepath.Join(source, "source.tar"), latestRelease},
		{"tar", "-xf", "source.tar"},
		{"go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built + string(filepath.Separator), "./cmd/toolberth"},
	} {
		if err := run(source, command[0], command[1:]...); err != nil {
			return "", fmt.Errorf("building release %s: %w", latestRelease, err)
		}
	}
	renameErr := os.Rename(built, filepath.Dir(binary)) // fails if another run was first
	path, err := exec.LookPath(binary)
	if err != nil {
		return "", errors.Join(renameErr, err)
	}
	return path, nil
})

func run(dir, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}
