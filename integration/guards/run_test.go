//go:build guards && unix

package guards_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/mutant"
)

// blackBox says that the test runs the binary, which must then be patched too.
func (g guard) blackBox() bool { return strings.HasPrefix(g.folder, "integration") }

// deadlocks has the guards without which a test can only fail by never ending.
var deadlocks = map[string]bool{"P4/reports outside the lock": true}

// unoptimized saves time in the compiler, where most of a run's goes.
const unoptimized = "-gcflags=./...=-N -l -dwarf=false"

// builds bounds the builds under way. The runs are not bounded, because many of
// them fail by waiting for half a minute.
var builds = make(chan struct{}, runtime.GOMAXPROCS(0))

// run builds a guard's package with a patch, and runs the tests that match a pattern.
func (g guard) run(t *testing.T, patch mutant.Patch, pattern, timeout string) (string, error) {
	t.Helper()
	cmd := func() *exec.Cmd {
		builds <- struct{}{}
		defer func() { <-builds }()
		env := os.Environ()
		if g.blackBox() {
			env = append(env, "TOOLBERTH_TEST_BINARY="+patch.Binary(t, unoptimized))
		}
		cmd := exec.Command(patch.Tests(t, g.folder, unoptimized),
			"-test.v", "-test.failfast", "-test.parallel=8", "-test.timeout="+timeout, "-test.run=^("+pattern+")$")
		cmd.Dir, cmd.Env = filepath.Join(root, g.folder), env
		return cmd
	}()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

// A test that fails anyway would seem to notice every patch.
func TestTheTestsPassWithEveryGuardIn(t *testing.T) {
	byFolder := map[string][]string{}
	for _, g := range guards {
		byFolder[g.folder] = append(byFolder[g.folder], g.test)
	}
	for folder, tests := range byFolder {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			out, err := guard{folder: folder}.run(t, nil, strings.Join(tests, "|"), "3m")
			if err != nil || slices.ContainsFunc(tests, func(test string) bool { return !strings.Contains(out, "--- PASS: "+test+" ") }) {
				t.Errorf("not all of %q passed (%v):\n%s", tests, err, out)
			}
		})
	}
}

var complaint = regexp.MustCompile(`(?m)^ +\w+\.go:\d+: .{1,200}|^panic: .*`)

func TestTheTestFailsWithout(t *testing.T) {
	for _, g := range guards {
		t.Run(g.String(), func(t *testing.T) {
			t.Parallel()
			timeout, sign := "3m", "--- FAIL: "+g.test+" "
			if deadlocks[g.String()] {
				timeout, sign = "15s", "running tests:\n\t\t"+g.test+" "
			}
			switch out, err := g.run(t, g.patch, g.test, timeout); {
			case err == nil:
				t.Errorf("%s passes without the guard:\n%s", g.test, out)
			case !strings.Contains(out, sign):
				t.Errorf("the run ended with %v, but not through a failure of %s:\n%s", err, g.test, out)
			default:
				t.Logf("%s: %s: %s", g, g.test, strings.TrimSpace(complaint.FindString(out)))
			}
		})
	}
}
