package dashboard

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
)

func TestAnAdminIsToldOfAHeldCallSeesItSpelledOutAndDecides(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("acme", events.Spec{Name: "db", Rules: []events.Rule{{Then: events.RuleApprove}}}, "echo")
	admin, caller := s.user(access.Token{Role: access.Admin}), s.user(access.Token{Role: access.Call})
	page := admin.open("view=approvals")
	req := client.ToolCall("echo", []byte(`{"n":9007199254740993,"s":"`+"\ufe0f\u2003"+`"}`))
	req.TaskIfHeld, req.Params = true, rawjson.AppendMember(req.Params, "force", "\"\u202e\"")
	id := must(s.client("acme").Do(t.Context(), "db", req)).Task.ID
	page.until("approvals", "1")

	is(t, admin.want(http.StatusOK, "GET approvals", ""), "0.id", strconv.Quote(id))
	is(t, admin.want(http.StatusOK, "GET approval?id="+id, ""), "arguments", strconv.Quote("{\n  \"n\": 9007199254740993,\n  \"s\": \"\\ufe0f\\u2003\"\n}"))
	is(t, admin.want(http.StatusOK, "GET approval?id="+id, ""), "extra", strconv.Quote("{\n  \"force\": \"\\u202e\"\n}"))
	for _, route := range []string{"GET approvals", "GET approval?id=" + id, "POST allow?id=" + id, "POST deny?id=" + id} {
		caller.want(http.StatusForbidden, route, "")
	}
	is(t, admin.want(http.StatusOK, "POST allow?id="+id, ""), "decidedBy", `"the-admin"`)
	admin.want(http.StatusConflict, "POST deny?id="+id, "")
	page.until("approvals", "2")
}
