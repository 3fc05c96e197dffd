package dashboard

import (
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestAViewerLearnsNothingOutsideItsTenantAndGlobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	foreign := s.add("rival", events.Spec{Name: "open-foreign"}, "get_x")
	closed := s.add("acme", events.Spec{Name: "closed"}, "get_x")
	up := s.add("acme", events.Spec{Name: "open-up", View: events.View{Exclude: []string{"get_excluded"}}}, "get_a", "private_a", "get_excluded")
	up.SetTools(mcptest.Tools("get_a", "get_b", "private_b", "get_excluded")...)
	s.await("acme", "open-up", func(status client.Status) bool { return status.Tools == 4 })
	u := s.user(access.Token{Role: access.Call, Servers: []string{"open-*"}, Tools: []string{"get_*"}})
	// Removing private_a is what made the change a breaking one.
	secrets := []string{"foreign", "closed", "private_", "get_excluded", "breaking"}

	for _, view := range []string{"view=servers", "view=events", "view=server&name=open-up"} {
		tab := u.open(view)
		is(t, tab.until("@this", `"added":["get_b"]`), "summary", `{"servers":1,"tools":2,"problems":0,"health":{"ready":1}}`)
		lacks(t, view, tab.heard.String(), secrets...)
	}
	is(t, u.open("view=workers").until("workers", "id"), "workers.#.[servers,host]", "[[1]]")
	is(t, u.open("view=servers&q=private").until("list", "names"), "list.total", "0")
	is(t, u.open("view=servers&q=get_").until("list", "names"), "server:open-up.matches", `["get_a","get_b"]`)
	is(t, u.open("view=server&name=closed").until("place", "closed"), "[server,events]", "[[]]")

	revisions := u.want(http.StatusOK, "GET history?server=open-up", "")
	diff := u.want(http.StatusOK, "GET diff?server=open-up&from="+revisions.Get("1.revision").Raw+"&to="+revisions.Get("0.revision").Raw, "")
	is(t, diff, "changes.#.name", `["get_b"]`)
	listed := u.want(http.StatusOK, "GET catalog?server=open-up", "")
	is(t, listed, "definitions.#.name", `["get_a","get_b"]`)
	lacks(t, "an answer", revisions.Raw+diff.Raw+listed.Raw, secrets...)

	u.want(http.StatusNotFound, "GET definition?server=open-up&kind=tool&name=private_b", "")
	u.want(http.StatusNotFound, "POST call?server=open-up&tool=private_b", "{}")
	admin := s.user(access.Token{Role: access.Admin, Servers: []string{"open-*"}})
	for route := range routes {
		for _, other := range []string{"closed", "open-foreign"} {
			if strings.Contains(route, "server=up") {
				admin.want(http.StatusNotFound, strings.Replace(route, "server=up", "server="+other, 1), "{}")
			}
		}
	}
	is(t, admin.want(http.StatusOK, "GET catalog?server=open-up", ""), "filtered", `["get_excluded"]`)
	if ran := up.Counts().Executions + closed.Counts().Executions + foreign.Counts().Executions; ran != 0 {
		t.Errorf("%d calls ran", ran)
	}
}

func TestTrafficCountsOnlyTheViewersServers(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("acme", events.Spec{Name: "mine"}, "echo")
	s.add("acme", events.Spec{Name: "theirs"}, "echo")
	all := s.user(access.Token{Role: access.Read}).open("view=servers")
	all.until("server:theirs", "listed")
	must(s.client("acme").Call(t.Context(), "theirs", "echo", nil))
	all.until("traffic.calls.#(>0)#|#", "1")
	some := s.user(access.Token{Role: access.Read, Servers: []string{"mine"}})
	is(t, some.open("view=servers").until("traffic", "calls"), "traffic.calls.#(>0)#", "[]")
	is(t, some.open("view=workers").until("workers", "calls"), "workers.0.traffic.calls.#(>0)#", "[]")
}

func TestOnlyAnAdminReadsStderr(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up", Endpoint: events.Endpoint{Transport: events.Stdio}}, "echo")
	caller := s.user(access.Token{Role: access.Call})
	admin, page := s.user(access.Token{Role: access.Admin}).open("view=server&name=up"), caller.open("view=server&name=up")
	child := up.Child(t, 0)
	child.Stderr("my last words\n")
	admin.until("stderr", "my last words")

	// The error of a child that died quotes them too.
	child.Exit(3)
	admin.until(`@values.#(type=="evicted").error`, "my last words")
	page.until(`@values.#(type=="evicted").error`, "process ended")
	lacks(t, "a caller's page", page.heard.String(), "last words", "stderr")
	is(t, caller.open("view=events&q=words").until("events", "["), "events", "[]")
}
