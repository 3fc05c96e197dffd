package integration_test

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestAStreamThatIsCutAmongItsStatesResumesWithAReset(t *testing.T) {
	t.Parallel()
	_, _, api := startAPI(t)
	api.want(200, "POST", "/servers", `{"mcpServers":{"a":{"url":"http://127.0.0.1:1","disabled":true},"b":{"url":"http://127.0.0.1:1","disabled":true}}}`)
	api.want(200, "GET", "/servers/a", "")
	api.want(200, "GET", "/servers/b", "")

	cut := api.follow("GET", "/events", "")
	harness.Lacks(t, cut.until("state"), "reset")
	if got := api.follow("GET", "/events", "", "Last-Event-ID", cut.lastID).until("state"); !strings.HasPrefix(got, "reset ") {
		t.Errorf("resuming with the id %q gives %s", cut.lastID, got)
	}
}
