package config

import (
	"context"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// watching starts a watch and returns a function that waits until a call of
// changed has found the given content in the last of the paths.
func watching(t *testing.T, recheck time.Duration, paths func() []string) (sees func(string)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	seen, done := make(chan string, 64), make(chan error)
	go func() {
		done <- watch(ctx, paths, func() {
			files := paths()
			content, _ := os.ReadFile(files[len(files)-1])
			seen <- string(content)
		}, recheck)
	}()
	t.Cleanup(func() {
		cancel()
		must(t, <-done)
	})
	return func(want string) {
		t.Helper()
		for timeout := time.After(time.Minute); ; {
			select {
			case got := <-seen:
				if got == want {
					return
				}
			case <-timeout:
				t.Fatalf("no change to %q was reported", want)
			}
		}
	}
}

// eventsOnly is a recheck that never comes, so that only events can pass a test.
const eventsOnly = time.Hour

func TestWatchSurvivesEveryWayOfSaving(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a", "b")
	path := write(t, dir, "mcp.json", "first")
	sees := watching(t, eventsOnly, func() []string { return []string{path} })
	sees("first")
	write(t, dir, "mcp.json", "in place")
	sees("in place")
	for _, content := range []string{"renamed", "renamed again"} {
		must(t, os.Rename(write(t, dir, "mcp.json.tmp", content), path))
		sees(content)
	}
	for _, gone := range []string{path, filepath.Dir(dir)} {
		must(t, os.RemoveAll(gone))
		sees("")
		write(t, dir, "mcp.json", "back")
		sees("back")
	}
}

func TestWatchFollowsSwappedLinks(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publish := func(version string) {
		write(t, dir, version+"/mcp.json", version)
		must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	publish("v1")
	path := filepath.Join(dir, "mcp.json")
	must(t, os.Symlink("..data/mcp.json", path))
	loop := filepath.Join(dir, "loop")
	must(t, os.Symlink("loop", loop))
	sees := watching(t, eventsOnly, func() []string { return []string{loop, path} })
	sees("v1")
	for _, version := range []string{"v2", "v3"} {
		publish(version)
		sees(version)
	}
	write(t, dir, "v3/mcp.json", "behind the link")
	sees("behind the link")
}

func TestWatchTakesUpNewPaths(t *testing.T) {
	t.Parallel()
	var paths atomic.Value
	paths.Store([]string{write(t, t.TempDir(), "a", "a")})
	sees := watching(t, 10*time.Millisecond, func() []string { return paths.Load().([]string) })
	sees("a")
	paths.Store([]string{write(t, t.TempDir(), "b", "b")})
	sees("b")
}

// The paths function runs before each look at the files, so the test can act
// between looks without depending on time.
func TestWatchReportsOnlyContentThatHasSettled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	steps := []string{"old", "old", "old", "half", "half-writ", "whole", "whole", "whole", "whole"}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var current string
	var reported []string
	must(t, watch(ctx, func() []string {
		if len(steps) == 0 {
			cancel()
		} else {
			current, steps = steps[0], steps[1:]
		}
		return []string{write(t, dir, "mcp.json", current)}
	}, func() { reported = append(reported, current) }, time.Millisecond))
	equal(t, "reported", reported, []string{"old", "whole"})
}
