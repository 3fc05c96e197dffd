package workers_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// apiAgent has a NATS connection and docs/protocol.md, and nothing else.
type apiAgent struct {
	t  *testing.T
	nc *nats.Conn
}

// startAPIAgent returns an agent of a fleet with one ready server, "s".
func startAPIAgent(t *testing.T, tools ...string) (apiAgent, *fleettest.Fleet, *mcptest.Server) {
	t.Helper()
	t.Parallel()
	f := fleettest.StartOn(t, natstest.Start(t, natstest.MaxPayload(16<<10)))
	s, spec := scripted(t, events.HTTP, tools...)
	f.Add(spec)
	return apiAgent{t, f.NATS.Connect()}, f, s
}

// send sends a request, and returns the subscription on which its reply arrives.
func (a apiAgent) send(verb, format string, args ...any) *nats.Subscription {
	a.t.Helper()
	sub := a.listen(a.nc.NewInbox())
	if !strings.Contains(verb, ".") {
		verb = "default." + verb
	}
	if err := a.nc.PublishRequest("toolberth.api."+verb, sub.Subject, fmt.Appendf(nil, format, args...)); err != nil {
		a.t.Fatal(err)
	}
	return sub
}

func (a apiAgent) listen(subject string) *nats.Subscription {
	a.t.Helper()
	sub, err := a.nc.SubscribeSync(subject)
	if err != nil {
		a.t.Fatal(err)
	}
	return sub
}

func (a apiAgent) next(sub *nats.Subscription) gjson.Result {
	a.t.Helper()
	msg, err := sub.NextMsg(waittest.Patience)
	if err != nil {
		a.t.Fatal(err)
	}
	reply := gjson.ParseBytes(msg.Data)
	if transfer := reply.Get("transfer"); transfer.Exists() {
		var whole []byte
		for int64(len(whole)) < transfer.Get("size").Int() {
			chunk, err := a.nc.Request(transfer.Get("subject").Str, []byte(strconv.Itoa(len(whole))), waittest.Patience)
			if err != nil {
				a.t.Fatal(err)
			}
			whole = append(whole, chunk.Data...)
		}
		reply = gjson.ParseBytes(whole)
	}
	if header := msg.Header.Get("Nats-Service-Error"); !gjson.Valid(reply.Raw) || reply.Get("v").Raw != "1" || header != reply.Get("error.code").Str {
		a.t.Fatalf("the reply is not well formed: %.300s, with error header %q", reply.Raw, header)
	}
	return reply
}

func (a apiAgent) ask(verb, format string, args ...any) gjson.Result {
	a.t.Helper()
	return a.next(a.send(verb, format, args...))
}

// want checks the JSON at a gjson path.
func (a apiAgent) want(reply gjson.Result, path, json string) {
	a.t.Helper()
	if got := reply.Get(path).Raw; got != json {
		a.t.Errorf("%s = %.300s, want %.300s; the reply is %.600s", path, got, json, reply.Raw)
	}
}

func (a apiAgent) token(f *fleettest.Fleet, t access.Token) string {
	a.t.Helper()
	b, _ := store.New(a.nc, "")
	key, _ := seal.Parse(f.Key)
	t.Tenant = events.DefaultTenant
	_, bearer, err := access.Create(a.t.Context(), b, key, t)
	if err != nil {
		a.t.Fatal(err)
	}
	return bearer
}

func TestAPIShowsCatalogsWithoutListingAgain(t *testing.T) {
	a, f, s := startAPIAgent(t, "echo")
	f.Register(events.Spec{Name: "off duty", Disabled: true, Endpoint: s.Endpoint(events.HTTP)})
	var all gjson.Result
	waittest.Until(t, "both servers", func() bool {
		all = a.ask("catalog", "")
		return all.Get("servers.#").Int() == 2
	})
	a.want(all, "servers.0.[name,state,listed,catalog,snapshot]", `["off duty","disabled",false,null]`)
	a.want(all, "servers.1.[name,state,listed,tools,catalog.tools]", `["s","ready",true,1,[`+mcptest.Tool("echo")+`]]`)
	a.want(a.ask("catalog", `{"server":"s","fromTheFuture":1}`), "server", all.Get("servers.1").Raw)
	a.want(a.ask("other.catalog", `{}`), "servers", `[]`)
	a.want(a.ask("other.catalog", `{"server":"s"}`), "error.code", `"unknown-server"`)
	a.want(a.ask("other.call", `{"server":"s","tool":"echo"}`), "error.code", `"unknown-server"`)
	if c := s.Counts(); c.Listings > 2 || c.Executions != 0 { // opening the change stream may list once more
		t.Errorf("the server saw %+v", c)
	}
}

func TestAPICatalogIsAtLeastAsNewAsTheEventHeard(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	updates := a.listen("toolberth.event.default.s.catalog-updated")
	revision := a.ask("catalog", `{"server":"s"}`).Get("server.revision").Int()
	// Asked before the change, this stands for a worker that is behind the agent.
	waiting := a.send("catalog", `{"server":"s","revision":%d}`, revision+1)
	s.SetTools(mcptest.Tools("echo", "second")...)
	a.want(a.next(waiting), "server.catalog.tools.#.name", `["echo","second"]`)
	event := a.next(updates)
	if event.Get("revision").Int() == revision { // the first one's copy to the stream was late
		event = a.next(updates)
	}
	a.want(event, "[revision,added]", fmt.Sprintf(`[%d,["second"]]`, revision+1))
}

func TestAPIRefusesABadRequestByName(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	for _, c := range []struct{ verb, request, message string }{
		{"catalog", `{"server"`, "not JSON"},
		{"catalog", `["s"]`, "must be a JSON object"},
		{"catalog", `{"v":2,"server":{}}`, "version 2"},
		{"catalog", `{"server":7}`, `"server" must be a string, not this number`},
		{"catalog", `{"server":"s","revision":-1}`, `"revision" must be a whole number`},
		{"catalog", `{"timeout":5000}`, `"timeout" must be a string`},
		{"catalog", `{"timeout":"5000"}`, `such as "30s"`},
		{"catalog", `{"timeout":"0s"}`, "above zero"},
		{"catalog", `{"url":"` + s.URL() + `"}`, "use ensure"},
		{"a=b.catalog", `{}`, "tenant"},
		{"ensure", `{"server":"s"}`, `needs a "url"`},
		{"ensure", `{"url":"ftp://127.0.0.1/"}`, "http"},
		{"refresh", ``, `either "server" or "url"`},
		{"call", `{"server":"s"}`, `either "tool"`},
		{"call", `{"server":"s","tool":"echo","params":{"n":1}}`, `either "tool"`},
		{"call", `{"server":"s","method":"tools/call","arguments":{"n":1}}`, `either "tool"`},
		{"call", `{"server":"s","tool":"echo","arguments":"{}"}`, `"arguments" must be an object`},
		{"call", `{"server":"s","method":"ping","params":{}}`, "not relayed"},
		{"call", `{"server":"s","tool":"echo","snapshot":"mine"}`, `"snapshot" must be`},
		{"call", `{"server":"s","tool":"echo","progress":"progress.mine"}`, "inbox"},
		{"call", `{"server":"s","tool":"echo","id":"` + strings.Repeat("x", 129) + `"}`, "128 bytes"},
		{"call", `{"transfer":{"subject":"body.mine","size":9}}`, "inbox"},
		{"cancel", `{}`, `"id"`},
	} {
		failure := a.ask(c.verb, "%s", c.request).Get("error")
		if failure.Get("code").Str != "bad-request" || !strings.Contains(failure.Get("message").Str, c.message) {
			t.Errorf("%s %s gave %s; want bad-request, with %q", c.verb, c.request, failure.Raw, c.message)
		}
	}
	if n := s.Counts().Executions; n != 0 {
		t.Errorf("%d calls ran", n)
	}
}

func TestAPIIsADiscoverableService(t *testing.T) {
	a, _, _ := startAPIAgent(t)
	msg, err := a.nc.Request("$SRV.INFO.toolberth", nil, waittest.Patience)
	if err != nil {
		t.Fatal(err)
	}
	for _, verb := range []string{"catalog", "call", "refresh", "ensure"} {
		a.want(gjson.ParseBytes(msg.Data), `endpoints.#(name=="`+verb+`").subject`, `"toolberth.api.*.`+verb+`"`)
	}
}

func TestAPIShowsAndRunsOnlyWhatATokenMay(t *testing.T) {
	a, f, s := startAPIAgent(t, "echo", "secret")
	token := a.token(f, access.Token{Caller: "alice", Role: access.Call, Tools: []string{"echo"}})
	a.want(a.ask("catalog", `{"token":%q}`, token), "servers.0.[tools,catalog.tools.#.name]", `[1,["echo"]]`)
	a.want(a.ask("call", `{"token":%q,"server":"s","tool":"secret"}`, token), "error.code", `"unknown-tool"`)
	a.want(a.ask("refresh", `{"token":%q,"server":"s"}`, token), "error.code", `"denied"`)
	a.want(a.ask("call", `{"token":"made-up","server":"s","tool":"echo"}`), "error.code", `"denied"`)
	a.want(a.ask("call", `{"token":%q,"server":"s","tool":"echo"}`, token), "result.structuredContent", `{}`)
	if n := s.Counts().Executions; n != 1 {
		t.Errorf("%d calls ran, want 1", n)
	}
}
