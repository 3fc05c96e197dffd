package dashboard

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestApprovingReleasesOnlyWhatWasShown(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up", Hold: true}, "echo")
	admin := s.user(access.Token{Role: access.Admin})
	page := admin.open("view=server&name=up")
	up.SetTools(mcptest.Tools("echo", "first")...)
	page.until("server.health", "held")
	first := admin.want(http.StatusOK, "GET held?server=up", "")
	is(t, first, "changes.#.name", `["first"]`)

	reader := s.user(access.Token{Role: access.Read}).open("view=server&name=up")
	reader.until("server.health", "ready")
	lacks(t, "a reader's page", reader.heard.String(), "held", "first")

	up.SetTools(mcptest.Tools("echo", "second")...)
	page.until(`server.held.#(digest!=`+first.Get("digest").Raw+`)`, "digest")
	admin.want(http.StatusConflict, "POST approve?server=up&digest="+first.Get("digest").Str, "")
	admin.want(http.StatusConflict, "POST approve?server=up", "")

	narrow := s.user(access.Token{Role: access.Admin, Tools: []string{"echo"}})
	second := narrow.want(http.StatusOK, "GET held?server=up", "")
	is(t, second, "[hidden,changes]", "[true,[]]")
	approve := "POST approve?server=up&digest=" + second.Get("digest").Str
	narrow.want(http.StatusForbidden, approve, "")
	is(t, admin.want(http.StatusOK, "GET catalog?server=up", ""), "definitions.#.name", `["echo"]`)

	admin.want(http.StatusOK, approve, "")
	is(t, admin.want(http.StatusOK, "GET catalog?server=up", ""), "definitions.#.name", `["echo","second"]`)
	is(t, admin.want(http.StatusOK, "POST refresh?server=up", ""), "tools", "2")

	var acts []string
	if err := audit.Read(t.Context(), s.store, audit.Query{Tenant: "acme", Follow: true}, func(r audit.Record) bool {
		acts = append(acts, r.Caller+" "+r.Act)
		return r.Act != audit.Refresh
	}); err != nil || !slices.Contains(acts, "the-admin approve") || !slices.Contains(acts, "the-admin refresh") {
		t.Errorf("the audit stream has %q (%v)", acts, err)
	}
}

func TestAServersJSONReachesThePageAsTextWithEveryDigit(t *testing.T) {
	t.Parallel()
	const large = "9223372036854775807"
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up"})
	up.SetTools(`{"name":"echo","annotations":{"readOnlyHint":true},"inputSchema":{"type":"object","required":["n"],"properties":{
		"n":{"type":"integer","enum":[` + large + `],"default":` + large + `},"a.b":{"anyOf":[{"type":"string"},{"type":"null"}]},"free":true}}}`)
	s.await("acme", "up", func(status client.Status) bool { return status.Tools == 1 })
	u := s.user(access.Token{Role: access.Call})

	tool := u.want(http.StatusOK, "GET definition?server=up&kind=tool&name=echo", "")
	is(t, tool, "hints", `["readOnlyHint"]`)
	is(t, tool, "parameters", `[{"name":"n","type":"integer","required":true,"default":"`+large+`","choices":["`+large+`"]},`+
		`{"name":"a.b","type":"string"},{"name":"free","type":"any"}]`)

	arguments := `{"z":1.10,"n":` + large + `}`
	result := u.want(http.StatusOK, "POST call?server=up&tool=echo", arguments)
	if sent := up.Last("tools/call").Get("arguments").Raw; sent != arguments || result.Get("text").Str != arguments {
		t.Errorf("the server got %s, and the page %s", sent, result.Raw)
	}
	if !strings.Contains(tool.Get("json").Str, `"default": `+large) || !strings.Contains(result.Get("json").Str, `"n": `+large) {
		t.Errorf("digits were lost from %s or %s", tool.Raw, result.Raw)
	}
}

func TestAFailedCallSaysWhetherItRan(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	up := s.add("acme", events.Spec{Name: "up"}, "echo", "error", "fail", "cut")
	u := s.user(access.Token{Role: access.Call})
	for _, arguments := range []string{"", "{", "[]", `{},"name":"fail"`} {
		is(t, u.want(http.StatusBadRequest, "POST call?server=up&tool=echo", arguments), "notRun", "true")
	}
	is(t, u.want(http.StatusNotFound, "POST call?server=up&tool=absent", "{}"), "notRun", "true")
	if ran := up.Counts().Executions; ran != 0 {
		t.Errorf("%d refused calls ran", ran)
	}
	is(t, u.want(http.StatusOK, "POST call?server=up&tool=error", "{}"), "isError", "true")
	is(t, u.want(http.StatusBadGateway, "POST call?server=up&tool=fail", "{}"), "[code,notRun,error.@fromstr.code]", `["server-error",-32050]`)
	is(t, u.want(http.StatusBadGateway, "POST call?server=up&tool=cut", "{}"), "[code,notRun]", `["outcome-unknown"]`)
}
