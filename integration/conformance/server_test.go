//go:build conformance

package conformance_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

const (
	legacy = "2025-11-25"
	modern = "2026-07-28"

	// unchangedList has the server add a tool that an earlier check added already,
	// and wants a notification. The gateway sends none for a list that is the same.
	unchangedList = "sep-2575-server-sends-tools-list-changed-on-subscription"
)

// The suite plays the client. It is run against the go-sdk's everything-server
// directly, and then through a round-robin proxy, three gateway processes, NATS and a
// worker process.
func TestGatewayPassesWhatTheServerPasses(t *testing.T) {
	modules := harness.NPM(t, "integration/conformance")
	everything := filepath.Join(t.TempDir(), "everything-server")
	build := exec.Command("go", "build", "-o", everything, "github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the server: %v\n%s", err, out)
	}

	// The server has a mode for each era. Across eras, toolberth must not lose a
	// scenario that the server passes in both modes.
	direct := map[[2]string]results{}
	for _, revision := range []string{legacy, modern} {
		direct[[2]string{revision, revision}] = runSuite(t, modules, revision, startEverything(t, everything, revision))
	}
	for _, eras := range [][2]string{{legacy, legacy}, {modern, modern}, {legacy, modern}, {modern, legacy}} {
		revision, server := eras[0], eras[1]
		t.Run(fmt.Sprintf("client %s, server %s", revision, server), func(t *testing.T) {
			box := harness.New(t).OnNATS(natstest.Start(t).URL())
			entry := harness.Entry{"url": startEverything(t, everything, server), "interactive": true, "protocolVersion": server}
			box.Worker("--config", box.Config("mcp.json", harness.Servers{"everything": entry}))
			balancer := box.Balancer(3, "--no-auth")
			box.AwaitReady("everything")
			through := runSuite(t, modules, revision, balancer.URL+"/mcp/everything")

			scored, expected, passed := scoredScenarios(t, modules, revision), 0, 0
			for _, scenario := range scored {
				if !direct[[2]string{revision, revision}].passes(scenario) || !direct[[2]string{server, server}].passes(scenario) {
					continue
				}
				if expected++; through.passes(scenario) {
					passed++
				} else {
					t.Errorf("%s passes directly, but not through toolberth: %+v", scenario, through.with(scenario, "FAILURE"))
				}
				for _, warning := range through.with(scenario, "WARNING") {
					if warning.ID != unchangedList && !slices.Contains(direct[[2]string{revision, revision}][scenario], warning) {
						t.Errorf("%s warns only through toolberth: %+v", scenario, warning)
					}
				}
			}
			t.Logf("%d scenarios are scored, %d pass directly, and %d of those through toolberth", len(scored), expected, passed)
			if revision == server && expected < len(scored) || expected == 0 {
				t.Errorf("the pinned server passes only %d of %d directly, so the comparison proves too little", expected, len(scored))
			}
			if calls := box.Status()["everything"].Activity; calls == nil || calls.Calls == 0 {
				t.Error("the worker relayed no call")
			}
		})
	}
}

// startEverything runs the server in the mode for a revision, and returns its URL.
func startEverything(t *testing.T, binary, revision string) string {
	t.Helper()
	// The server does not tell its port, so a free one is found first.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	addr := free.Addr().String()
	free.Close()
	cmd := exec.CommandContext(t.Context(), binary, "-http", addr, fmt.Sprint("-stateless=", revision == modern))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return "http://" + addr + "/mcp"
}

func scoredScenarios(t *testing.T, modules harness.Modules, revision string) []string {
	t.Helper()
	var required struct{ Server []string }
	text, err := os.ReadFile(filepath.Join(modules.Dir, "@modelcontextprotocol", "conformance", "requirements", revision+".yaml"))
	if err == nil {
		err = yaml.Unmarshal(text, &required)
	}
	if err != nil {
		t.Fatal(err)
	}
	return required.Server
}

type serverCheck struct{ ID, Status, ErrorMessage string }

// results has each scenario's checks.
type results map[string][]serverCheck

func (r results) with(scenario, status string) (found []serverCheck) {
	for _, c := range r[scenario] {
		if c.Status == status {
			found = append(found, c)
		}
	}
	return found
}

func (r results) passes(scenario string) bool {
	return r.with(scenario, "FAILURE") == nil &&
		slices.ContainsFunc(r[scenario], func(c serverCheck) bool { return c.Status == "SUCCESS" })
}

var resultFolder = regexp.MustCompile(`^server-(.+)-\d{4}-\d\d-\d\dT`)

func runSuite(t *testing.T, modules harness.Modules, revision, url string) results {
	t.Helper()
	return runScenarios(t, modules, url, "--requirements", revision)
}

// runScenarios runs those that a flag of the suite's picks.
func runScenarios(t *testing.T, modules harness.Modules, url, flag, value string) results {
	t.Helper()
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), modules.Bin("conformance"), "server", "--url", url, flag, value, "--output-dir", dir)
	cmd.Env = append(os.Environ(), modules.Loopback())
	out, _ := cmd.CombinedOutput() // it fails when a scenario does, which the files tell in full
	files, _ := filepath.Glob(filepath.Join(dir, "*", "checks.json"))
	if files == nil {
		t.Fatalf("the suite left no results:\n%s", strings.TrimSpace(string(out)))
	}
	all := results{}
	for _, file := range files {
		var checks []serverCheck
		text, err := os.ReadFile(file)
		if err == nil {
			err = json.Unmarshal(text, &checks)
		}
		name := resultFolder.FindStringSubmatch(filepath.Base(filepath.Dir(file)))
		if err != nil || name == nil {
			t.Fatalf("reading %s: %v", file, err)
		}
		all[name[1]] = checks
	}
	return all
}
