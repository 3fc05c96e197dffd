//go:build interop && unix

package interop_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

// descendants returns the command lines of the live processes by ID, and the IDs
// of those that descend from one.
func descendants(t *testing.T, ancestor int) (commands map[string]string, family []string) {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-ww", "-o", "pid=,ppid=,stat=,args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	commands = map[string]string{}
	children := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); len(f) > 3 && !strings.HasPrefix(f[2], "Z") {
			commands[f[0]], children[f[1]] = strings.Join(f[3:], " "), append(children[f[1]], f[0])
		}
	}
	family = children[fmt.Sprint(ancestor)]
	for i := 0; i < len(family); i++ {
		family = append(family, children[family[i]]...)
	}
	return commands, family
}

func TestAnNpxProcessTreeEndsWithAKilledServe(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"everything": {
		"command": "npx", "args": []string{"--offline", "--no", "mcp-server-everything"}, "cwd": filepath.Dir(modules(t).Dir),
		"env": map[string]string{"npm_config_update_notifier": "false"},
	}}))
	box.AwaitReady("everything")
	// With this timer running, the server outlives the end of its input.
	box.Must("call", "everything", "toggle-simulated-logging")

	before, family := descendants(t, serve.PID())
	var tree []string
	for _, pid := range family {
		tree = append(tree, before[pid])
	}
	if all := strings.Join(tree, "\n"); !strings.Contains(all, "npm exec") || !strings.Contains(all, ".bin/mcp-server-everything") {
		t.Fatalf("want npm and the server below it, got:\n%s", all)
	}

	serve.Kill()
	harness.Eventually(t, func() error {
		now, _ := descendants(t, 0)
		for _, pid := range family {
			if now[pid] == before[pid] {
				return fmt.Errorf("process %s is still there: %s", pid, now[pid])
			}
		}
		return nil
	})
}
