//go:build conformance

package conformance_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

// beyondTheSDK are scenarios that toolberth must pass though the go-sdk's client does not.
var beyondTheSDK = []string{"auth/client-credentials-basic"}

// timed is a scenario that allows a reconnect only a fraction of a second's delay.
// Neither client can count on that while all the other scenarios run.
const timed = "sse-retry"

// The suite plays the servers. It is run against the go-sdk's everything-client,
// and then against a worker, which a user drives with `toolberth login` and the
// client package.
func TestWorkerPassesWhatTheSDKClientPasses(t *testing.T) {
	modules := harness.NPM(t, "integration/conformance")
	reference := filepath.Join(t.TempDir(), "everything-client")
	build := exec.Command("go", "build", "-o", reference, "github.com/modelcontextprotocol/go-sdk/conformance/everything-client")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the client: %v\n%s", err, out)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	box := harness.New(t)
	box.Serve()
	url, key := box.Fleet()
	env := []string{modules.Loopback(), "HOME=" + box.Home, "NATS_URL=" + url, "TOOLBERTH_KEY=" + key, "TOOLBERTH_TEST_BINARY=" + harness.Binary(t)}

	for _, selection := range [][]string{{"--requirements", legacy}, {"--requirements", modern}, {"--suite", "backcompat"}} {
		t.Run(selection[1], func(t *testing.T) {
			run := func(command string) (results, map[string]string) {
				all, said := runClient(t, modules, env, command, selection...)
				for try := 0; try < 3 && all[timed] != nil && !all.clean(timed); try++ {
					alone, _ := runClient(t, modules, env, command, "--scenario", timed)
					all[timed] = alone[timed]
				}
				return all, said
			}
			sdk, _ := run(reference)
			ours, said := run(self)
			expected, passed := 0, 0
			for _, scenario := range slices.Sorted(maps.Keys(sdk)) {
				if ours.clean(scenario) {
					passed++
				}
				if sdk.clean(scenario) {
					expected++
				} else if !slices.Contains(beyondTheSDK, scenario) {
					t.Logf("the go-sdk's client does not pass %s; toolberth does: %v", scenario, ours.clean(scenario))
					continue
				}
				// A client that gave up early would fail no check, so each must be met.
				missed := slices.DeleteFunc(sdk.with(scenario, "SUCCESS"), func(want serverCheck) bool {
					return slices.ContainsFunc(ours.with(scenario, "SUCCESS"), func(c serverCheck) bool { return c.ID == want.ID })
				})
				if !ours.clean(scenario) || len(missed) > 0 {
					t.Errorf("%s: toolberth fails %+v, is warned of %+v and misses %+v\n%s",
						scenario, ours.with(scenario, "FAILURE"), ours.with(scenario, "WARNING"), missed, said[scenario])
				}
			}
			t.Logf("of %d scenarios, the go-sdk's client passes %d, and toolberth %d", len(sdk), expected, passed)
			if expected <= len(sdk)/2 {
				t.Error("the go-sdk's client passes too few for the comparison to prove much")
			}
		})
	}
}

// clean reports whether a scenario passes with no warning, which the suite asks of clients.
func (r results) clean(scenario string) bool {
	return r.passes(scenario) && r.with(scenario, "WARNING") == nil
}

var clientResult = regexp.MustCompile(`^(.+)-\d{4}-\d\d-\d\dT[^/]*/(checks\.json|std...\.txt)$`)

// runClient returns each scenario's checks, and what the client printed in it.
func runClient(t *testing.T, modules harness.Modules, env []string, command string, selection ...string) (results, map[string]string) {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), modules.Bin("conformance"), append([]string{
		"client", "--command", command, "--output-dir", dir, "--timeout", fmt.Sprint(3 * harness.Patience.Milliseconds()),
	}, selection...)...)
	cmd.Env = append(os.Environ(), env...)
	out, _ := cmd.CombinedOutput() // it fails when a scenario does, which the files tell in full

	all, said := results{}, map[string]string{}
	files := os.DirFS(dir)
	err := fs.WalkDir(files, ".", func(path string, _ fs.DirEntry, err error) error {
		name := clientResult.FindStringSubmatch(path)
		if err != nil || name == nil {
			return err
		}
		text, err := fs.ReadFile(files, path)
		if err != nil || name[2] != "checks.json" {
			said[name[1]] += string(text)
			return err
		}
		var checks []serverCheck
		err = json.Unmarshal(text, &checks)
		all[name[1]] = checks
		return err
	})
	if err != nil || len(all) == 0 || selection[0] != "--scenario" && !strings.Contains(string(out), fmt.Sprintf("(%d scenarios)", len(all))) {
		t.Fatalf("the suite left results for %d scenarios (%v):\n%s", len(all), err, out)
	}
	return all, said
}
