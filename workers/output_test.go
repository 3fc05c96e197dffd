package workers_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestADeadChildsOutputReachesOnlyAdmins(t *testing.T) {
	const words = "the database is at 10.0.0.7"
	a, f, _ := startAPIAgent(t, "echo")
	s, spec := scripted(t, events.Stdio, "echo")
	s.Intercept("tools/list", func(*mcptest.Request) *mcptest.Reply {
		children := s.Children()
		children[len(children)-1].Stderr(words + "\n")
		children[len(children)-1].Exit(3)
		return mcptest.Ignore()
	})
	spec.Name, spec.Limits.ConnectionWait, spec.Limits.BackoffMin = "dying", ms(1), hour
	f.Register(spec)
	f.Await("dying", failedTimes(2))

	for _, role := range []access.Role{access.Call, access.Admin} {
		token := a.token(f, access.Token{Caller: string(role), Role: role})
		req := client.ToolCall("echo", nil)
		req.Caller.Token = token
		_, err := f.Do(fleettest.Context(t), "dying", req)
		for path, shown := range map[string]string{
			"a call":         fmt.Sprint(err),
			"the API's call": a.ask("call", `{"token":%q,"server":"dying","tool":"echo"}`, token).Raw,
			"one status":     a.ask("catalog", `{"token":%q,"server":"dying"}`, token).Raw,
			"every status":   a.ask("catalog", `{"token":%q}`, token).Raw,
		} {
			if !strings.Contains(shown, "exit status 3") || strings.Contains(shown, words) != (role == access.Admin) {
				t.Errorf("%s showed the role %s: %s", path, role, shown)
			}
		}
	}
}
