//go:build chaos && unix

package chaos_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

// mutant is toolberth with one guard taken out, by edits of one source file.
type mutant struct {
	file  string
	edits map[string]string
	// caught lists the rules of which a run must then break at least one.
	caught []rule
}

var mutants = map[string]mutant{
	// A worker writes whoever owns the record now.
	"fencing": {
		file: "workers/commit.go",
		edits: map[string]string{
			"case r.Owner == t.w.opts.ID && r.Epoch == t.epoch:": "case !r.Removed || r.Epoch == t.epoch:",
			// Or it would take the new owner's writes for its own, and stop.
			"if swapped && r.Writes >= mark {": "if swapped && r.Writes >= mark && r.Epoch == t.epoch {",
		},
		caught: []rule{lateWrite, revisionWentBack},
	},
	// A worker publishes the events of its own writes, and none that another left.
	"outbox": {
		file:   "workers/commit.go",
		edits:  map[string]string{"if e.Seq <= t.sent {": "if e.Seq <= t.sent || e.Worker != t.w.opts.ID && e.Type != events.Removed {"},
		caught: []rule{eventMissing},
	},
}

// patch returns the path of the mutant's file, and its edited text.
func (m mutant) patch(t *testing.T) (path, text string) {
	t.Helper()
	path = filepath.Join(harness.Root(t), m.file)
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	text = string(source)
	for from, to := range m.edits {
		if n := strings.Count(text, from); n != 1 {
			t.Fatalf("%s has %q %d times, not once: bring the mutant up to date", m.file, from, n)
		}
		text = strings.Replace(text, from, to, 1)
	}
	return path, text
}

func (m mutant) build(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	patched, overlay, binary := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "toolberth")
	path, text := m.patch(t)
	replace, _ := json.Marshal(map[string]map[string]string{"Replace": {path: patched}})
	for name, data := range map[string][]byte{patched: []byte(text), overlay: replace} {
		if err := os.WriteFile(name, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-overlay", overlay, "-o", binary, "./cmd/toolberth")
	build.Dir = harness.Root(t)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the mutant: %v\n%s", err, out)
	}
	return binary
}

func TestMutantsStillApply(t *testing.T) {
	for _, m := range mutants {
		m.patch(t)
	}
}

func TestCheckerFailsWithout(t *testing.T) {
	for guard, m := range mutants {
		t.Run(guard, func(t *testing.T) {
			run := exec.Command(os.Args[0], "-test.v", "-test.run=^TestChaos$", fmt.Sprint("-seed=", *seed), fmt.Sprint("-faults=", *faults))
			run.Env = append(os.Environ(), "TOOLBERTH_TEST_BINARY="+m.build(t), "TMPDIR="+t.TempDir())
			out, err := run.CombinedOutput()
			t.Logf("the mutant's run:\n%s", out)
			if err == nil || !slices.ContainsFunc(m.caught, func(r rule) bool { return strings.Contains(string(out), violation{rule: r}.String()) }) {
				t.Errorf("with no %s, the run reported none of %q", guard, m.caught)
			}
		})
	}
}
