// Package harness runs the toolberth binary for black-box tests.
//
//	box := harness.New(t)
//	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
//	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}))
//	box.AwaitReady("up")
//	out := box.Must("call", "up", "echo", `{"n":1}`)
//
// Every process has a home and a data folder of its own test's, listens on a free
// loopback port, and is ended with the test. If the test fails, its log is printed.
package harness

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// buildDir holds the binary until [Main] removes it.
var buildDir string

// Main is the whole TestMain of a package that uses the harness.
func Main(m *testing.M) {
	mcptest.Main()
	code := m.Run()
	if buildDir != "" {
		_ = os.RemoveAll(buildDir)
	}
	os.Exit(code)
}

// Binary returns the path of toolberth, built once a run, and with the race
// detector if the tests have it. TOOLBERTH_TEST_BINARY names one to use instead.
func Binary(tb testing.TB) string {
	tb.Helper()
	path, err := build()
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Root returns the repository's folder.
func Root(tb testing.TB) string {
	tb.Helper()
	root, err := findRoot()
	if err != nil {
		tb.Fatal(err)
	}
	return root
}

var findRoot = sync.OnceValues(func() (string, error) {
	goMod, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding the module: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(goMod))), nil
})

var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("TOOLBERTH_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	root, err := findRoot()
	if err != nil {
		return "", err
	}
	if err := touchSources(root); err != nil {
		return "", err
	}
	if buildDir, err = os.MkdirTemp("", "toolberth-bin-"); err != nil {
		return "", err
	}
	// Leaving out the symbols halves the time to link.
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", buildDir + string(filepath.Separator)}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	cmd := exec.Command("go", append(args, "./cmd/toolberth")...)
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building toolberth: %w\n%s", err, out)
	}
	return exec.LookPath(filepath.Join(buildDir, "toolberth"))
})

// touchSources reads the folders that the binary is made from. go test reuses a
// result until a file that the test looked at changes, and knows nothing of the build.
func touchSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return nil
	})
}
