package dashboard

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestProblemsComeFirstAndLeaveWhenMended(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("acme", events.Spec{Name: "a-well"}, "echo")
	s.add("acme", events.Spec{Name: "b-failing"}, "echo", "error")
	broken := s.add("acme", events.Spec{Name: "c-broken", Limits: events.Limits{BackoffMax: events.Duration(250 * time.Millisecond)}}, "echo")
	u := s.user(access.Token{Role: access.Read})
	list := u.open("view=servers")
	list.until("list.names", `["a-well","b-failing","c-broken"]`)

	for range 3 {
		must(s.client("acme").Call(t.Context(), "b-failing", "error", nil))
	}
	heal := broken.Answer("tools/list", mcptest.Fail(-32603, "no index"))
	broken.Notify(mcptest.ToolList)
	page := list.until("summary.health", `{"failing":1,"ready":1,"reconnecting":1}`)
	is(t, page, "[list.names,summary.problems]", `[["c-broken","b-failing","a-well"],2]`)
	list.until("server:c-broken.error", "no index")
	u.open("view=server&name=b-failing").until("server.what", "last 3 calls failed")
	u.open("view=servers&show=problems&q=INDEX").until("list.names", `["c-broken"]`)

	heal()
	must(s.client("acme").Call(t.Context(), "b-failing", "echo", nil))
	list.until("[list.names,summary.problems]", `[["a-well","b-failing","c-broken"],0]`)
}

func TestAStreamCarriesOnePageAndThenOnlyChanges(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	specs := make([]events.Spec, pageSize+3)
	for i := range specs {
		specs[i] = events.Spec{Name: fmt.Sprintf("s%02d", i), Disabled: true}
	}
	must(s.client("acme").Apply(t.Context(), specs, client.ApplyOptions{}))
	u := s.user(access.Token{Role: access.Read})
	is(t, u.open("view=servers&page=-1").until("list", "names"), "list.[page,total,names.#]", "[1,53,50]")
	last := u.open("view=servers&page=99999999999")
	last.until("list.names", `["s50","s51","s52"]`)
	last.until(`@values.#(owner)#|#`, "3")
	lacks(t, "the last page", last.heard.String(), "server:s49")

	if err := s.client("acme").Remove(t.Context(), "s51"); err != nil {
		t.Fatal(err)
	}
	last.until("list.names", `["s50","s52"]`)
	if string(last.last["server:s51"]) != "null" || last.last["place"] != nil {
		t.Errorf("the frame of a removal has %s", last.last)
	}
}

func TestAStreamEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	u := s.user(access.Token{Role: access.Read})
	page := u.open("view=servers")
	page.until("list", "names")
	must(access.Revoke(t.Context(), s.store, s.key, "acme", u.id))
	if _, err := io.Copy(io.Discard, page.lines); err != nil {
		t.Errorf("the stream ended with %v", err)
	}
	u.want(http.StatusUnauthorized, "GET live?view=servers", "")
}

func TestThePageIsToldWhenNATSIsAway(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("acme", events.Spec{Name: "up"}, "echo")
	page := s.user(access.Token{Role: access.Read}).open("view=servers")
	page.until("list", "up")
	s.nats.Stop()
	is(t, page.until("warning", "NATS"), "list.names", `["up"]`)
	s.nats.Restart()
	page.until("[warning]", "[]")
}

func TestViewersShareAHubThatEndsAfterTheLast(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	d := s.dashboard
	d.linger = 0
	hubs := func() (*hub, int) {
		d.mu.Lock()
		defer d.mu.Unlock()
		return d.hubs["acme"], len(d.hubs)
	}
	u := s.user(access.Token{Role: access.Read})
	u.want(http.StatusOK, "GET me", "")
	if _, n := hubs(); n != 0 {
		t.Fatal("a hub runs with no viewer")
	}
	first := u.open("view=servers")
	shared, _ := hubs()
	second := u.open("view=workers")
	first.body.Close()
	s.add("acme", events.Spec{Name: "up"}, "echo")
	second.until("summary.servers", "1")
	if now, n := hubs(); now != shared || n != 1 {
		t.Fatal("the second viewer has a hub of its own")
	}
	second.body.Close()
	select {
	case <-shared.done:
	case <-time.After(patience):
		t.Fatal("the hub outlives its viewers")
	}

	third := u.open("view=servers")
	third.until("list", "up")
	d.Close()
	var err error
	for err == nil {
		_, err = third.next()
	}
	if !errors.Is(err, io.EOF) {
		t.Errorf("closing the dashboard ended a stream with %v", err)
	}
	u.want(http.StatusServiceUnavailable, "GET live", "")
}

func TestOneTenantsPagesAreBoundedAndCostNoOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for range maxViewers {
		if _, _, err := s.dashboard.join("acme", s.client("acme")); err != nil {
			t.Fatal(err)
		}
	}
	s.user(access.Token{Role: access.Read}).want(http.StatusTooManyRequests, "GET live", "")
	s.user(access.Token{Role: access.Read, Tenant: "other"}).want(http.StatusOK, "GET live", "")
}
