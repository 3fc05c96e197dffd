// Package mutant builds toolberth and its tests with a guard taken out, to show
// that a check can fail. The sources stay as they are: the compiler gets an overlay.
package mutant

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

// Edit replaces text that occurs exactly once in a file of the repository.
type Edit struct{ File, Old, New string }

// Patch is the edits that take out one guard.
type Patch []Edit

// The patches that both the chaos run and the guarantees' tests must notice.
var (
	// NoFencing lets a worker write whoever owns the record now.
	NoFencing = Patch{
		{"workers/internal/owned/record.go", "if err := o.Fence(r); err != nil {", "if err := o.Fence(r); errors.Is(err, ErrRemoved) {"},
		{"workers/internal/owned/record.go", "if err := o.Fence(stored.Record); err != nil {", "if err := o.Fence(stored.Record); errors.Is(err, ErrRemoved) {"},
		{"workers/internal/owned/record.go", "import (", "import (\n\"errors\""},
		// Or it would take the new owner's writes for its own, and stop.
		{"workers/internal/owned/record.go", "if swapped && r.Writes >= mark {", "if swapped && r.Writes >= mark && r.Epoch == o.epoch {"},
	}
	// NoOutbox has a worker publish the events of its own writes, and none that another left.
	NoOutbox = Patch{
		{"workers/internal/owned/outbox.go", "if e.Seq <= o.sent {", "if e.Seq <= o.sent || e.Worker != o.env.Worker && e.Type != events.Removed {"},
	}
)

// Apply returns the edited files' text by path, and fails the test if an edit no longer fits.
func (p Patch) Apply(tb testing.TB) map[string]string {
	tb.Helper()
	edited := map[string]string{}
	for _, e := range p {
		path := filepath.Join(harness.Root(tb), e.File)
		text, ok := edited[path]
		if !ok {
			source, err := os.ReadFile(path)
			if err != nil {
				tb.Fatalf("%v: bring the patch up to date", err)
			}
			text = string(source)
		}
		if n := strings.Count(text, e.Old); n != 1 {
			tb.Fatalf("%s has %q %d times, not once: bring the patch up to date", e.File, e.Old, n)
		}
		edited[path] = strings.Replace(text, e.Old, e.New, 1)
	}
	return edited
}

// Binary builds toolberth with the patch, and returns its path.
func (p Patch) Binary(tb testing.TB, flags ...string) string {
	tb.Helper()
	return p.build(tb, "./cmd/toolberth", append([]string{"build"}, flags...))
}

// Tests builds the tests of the package in a folder with the patch, and returns
// their binary's path.
func (p Patch) Tests(tb testing.TB, folder string, flags ...string) string {
	tb.Helper()
	return p.build(tb, "./"+folder, append([]string{"test", "-c", "-vet=off"}, flags...))
}

func (p Patch) build(tb testing.TB, pkg string, args []string) string {
	tb.Helper()
	dir := tb.TempDir()
	write := func(name string, data []byte) string {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, data, 0o600); err != nil {
			tb.Fatal(err)
		}
		return path
	}
	replace := map[string]string{}
	for path, text := range p.Apply(tb) {
		replace[path] = write(fmt.Sprint(len(replace), ".go"), []byte(text))
	}
	overlay, _ := json.Marshal(map[string]map[string]string{"Replace": replace}) // strings always encode
	binary := filepath.Join(dir, "toolberth")
	cmd := exec.Command("go", append(args, "-buildvcs=false", "-ldflags=-s -w", "-overlay", write("overlay.json", overlay), "-o", binary, pkg)...)
	cmd.Dir = harness.Root(tb)
	if out, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("%s does not compile: %v\n%s", pkg, err, out)
	}
	return binary
}
