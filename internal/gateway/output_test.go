package gateway

import (
	"strings"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestADeadChildsOutputReachesOnlyAdmins(t *testing.T) {
	t.Parallel()
	const words = "the database is at 10.0.0.7"
	f := newFleet(t, Options{})
	up := f.serving(mcptest.Legacy, "echo")
	up.Intercept("tools/list", func(*mcptest.Request) *mcptest.Reply {
		children := up.Children()
		children[len(children)-1].Stderr(words + "\n")
		children[len(children)-1].Exit(3)
		return mcptest.Ignore()
	})
	f.register("a", up, func(s *events.Spec) {
		s.Endpoint, s.Limits.BackoffMin = up.Endpoint(events.Stdio), events.Duration(time.Hour)
	})
	f.await("a", func(s *client.Server) bool { return s != nil && s.Status().Attempt >= 2 })
	for _, role := range []access.Role{access.Call, access.Admin} {
		_, token := f.token(access.Token{Caller: string(role), Role: role})
		p := f.connect(mcptest.Modern, "/mcp/a", bearing(token))
		for _, shown := range []string{p.call("echo", "{}").Raw, p.failure(mcpwire.MethodGetPrompt, `{"name":"any"}`).Raw} {
			if !strings.Contains(shown, "exit status 3") || strings.Contains(shown, words) != (role == access.Admin) {
				t.Errorf("the role %s was shown %s", role, shown)
			}
		}
	}
}
