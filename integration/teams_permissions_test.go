package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

const agentInbox = "_INBOX_toolberth.agent.acme"

// confined is a fleet on a NATS server whose users have the printed permissions,
// but for "root". The tenants acme and other each have a server named "up".
type confined struct {
	t      *testing.T
	store  *natstest.Server
	ops    *harness.Box
	worker *harness.Process
	ups    map[string]*mcptest.Server
}

func startConfined(t *testing.T) confined {
	box := harness.New(t)
	config := "authorization { users = [\n{ user: root, password: p }\n"
	for user, args := range map[string]string{"agent": "agent", "worker": "worker", "api": "agent --api-only --inbox-prefix _INBOX_toolberth.api"} {
		config += fmt.Sprintf("{\nuser: %s, password: p\n%s}\n", user, box.Must(strings.Fields("permissions --tenant acme "+args)...))
	}
	config += "{ user: ops, password: p, permissions: " + box.Must("permissions", "ops", "--json") + "}\n] }\n"
	parsed, err := server.ProcessConfigFile(box.Write("nats.conf", config))
	if err != nil {
		t.Fatalf("%v in\n%s", err, config)
	}
	f := confined{t: t, store: natstest.Start(t, func(o *server.Options) { o.Users = parsed.Users }), ups: map[string]*mcptest.Server{}}
	box = box.OnNATS(f.store.URL())
	as := func(user string) *harness.Box {
		return box.With("NATS_USER="+user, "NATS_PASSWORD=p", "TOOLBERTH_INBOX_PREFIX=_INBOX_toolberth."+user)
	}
	f.worker, f.ops = as("worker").Worker(), as("ops")
	for _, tenant := range []string{"other", "acme"} {
		f.ups[tenant] = mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "progress")})
		f.ops = f.ops.With("TOOLBERTH_TENANT=" + tenant)
		f.ops.Must("apply", box.Config(tenant+".json", harness.Servers{
			"up": harness.HTTP(f.ups[tenant]), "each": harness.HTTP(f.ups[tenant]).With("sharing", "caller").With("drift", "hold"),
		}))
		f.ops.AwaitReady("up", "each")
	}
	return f
}

// connect returns a connection, and the violations that NATS reports on it.
func (f confined) connect(user, inbox string) (*nats.Conn, chan error) {
	violations := make(chan error, 64)
	return f.store.Connect(nats.UserInfo(user, "p"), nats.CustomInboxPrefix(inbox), nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		select {
		case violations <- err:
		default:
		}
	})), violations
}

func TestPrintedPermissionsAllowTheWork(t *testing.T) {
	t.Parallel()
	f, ctx := startConfined(t), patiently(t)
	nc, violations := f.connect("agent", agentInbox)
	check := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := client.New(ctx, nc, client.Options{Tenant: "acme"})
	check(nil, err)
	defer c.Close()

	large := fmt.Sprintf(`{"text":%q}`, strings.Repeat("x", 1500_000))
	if got, err := c.Call(ctx, "up", "echo", json.RawMessage(large)); err != nil || got.Text() != large {
		t.Fatalf("a call too large for one message: %v", err)
	}
	req, notes := client.Request{Method: "tools/call", Params: json.RawMessage(`{"name":"progress","_meta":{"progressToken":1}}`)}, 0
	req.OnNotify = func(string, []byte) { notes++ }
	if check(c.Do(ctx, "up", req)); notes != 3 {
		t.Errorf("%d reports of progress", notes)
	}
	check(c.Call(ctx, "each", "echo", nil))
	check(c.Activity(ctx, "up", client.Caller{}))
	var position uint64
	for change := range c.WatchEvents(ctx, 0) {
		if position = change.Position; position > 0 {
			break
		}
	}
	f.ups["acme"].SetTools(mcptest.Tools("echo", "new")...)
	s, err := c.Refresh(ctx, "up")
	check(nil, err)
	for change := range c.WatchEvents(ctx, position) {
		if change.Event == nil {
			t.Fatal("the watch did not resume")
		} else if change.Name == "up" && change.Event.Type == events.CatalogUpdated {
			break
		}
	}
	history, err := c.History(ctx, "up")
	if check(nil, err); len(history) != 2 || len(c.Workers()) != 1 || s.Status().Stale {
		t.Errorf("%d revisions, %d workers, status %+v", len(history), len(c.Workers()), s.Status())
	}
	check(c.CatalogAt(ctx, "up", history[1].Revision))
	apiOnly, _ := f.connect("api", "_INBOX_toolberth.api")
	for _, nc := range []*nats.Conn{nc, apiOnly} {
		// The result has the text twice, and so must be pulled.
		answer := askAPI(t, nc, "acme", "call", map[string]any{"server": "up", "tool": "new", "arguments": map[string]string{"text": strings.Repeat("x", 700_000)}})
		check(nc.RequestWithContext(ctx, answer.Get("transfer.subject").Str, []byte(fmt.Sprint(answer.Get("transfer.size").Int()-1))))
		if answer = askAPI(t, nc, "acme", "refresh", map[string]any{"server": "up"}); !answer.Get("server").Exists() {
			t.Errorf("the API answers %s", answer.Raw)
		}
	}

	// A failed listing takes the worker through the queue of evictions.
	f.ups["acme"].Intercept("tools/list", mcptest.Times(1, mcptest.Fail(-32603, "broken")))
	f.ops.Run("refresh", "up")
	f.ops.AwaitReady("up")
	gateway := f.ops.Gateway()
	web := visitor{t: t, url: gateway.URL, token: f.ops.NewToken("alice")}
	web.awaitTools("each__echo", "up__echo", "up__new")
	if got := web.call("up__echo", large); got != large {
		t.Errorf("through the gateway: %.200s", got)
	}
	var held struct{ Digest string }
	f.ops.JSON(&held, "diff", "each")
	logs := ""
	for _, command := range []string{
		"reconnect up", "history up", "call up echo", "workers", "approve each --digest " + held.Digest,
		"credential set each --caller alice --header X-Key", "credential remove each --caller alice",
		"token list", "token revoke alice", "remove up", "audit --no-follow",
	} {
		r := f.ops.Feed("value", strings.Fields(command)...)
		if logs += r.Stderr; r.Code != 0 {
			t.Errorf("%s: %+v", command, r)
		}
	}
	f.worker.Stop()
	if logs += f.worker.Log() + gateway.Log(); strings.Contains(strings.ToLower(logs), "permissions violation") {
		t.Errorf("NATS refused something:\n%s", logs)
	}
	if len(violations) > 0 {
		t.Errorf("NATS refused the agent: %v", <-violations)
	}
}

func TestPrintedPermissionsConfine(t *testing.T) {
	t.Parallel()
	f, ctx := startConfined(t), patiently(t)
	root, _ := f.connect("root", "_INBOX")
	js, _ := jetstream.New(root)
	stream, err := js.Stream(ctx, "toolberth_events")
	if err != nil {
		t.Fatal(err)
	}
	forbidden := map[string][]string{
		"agent": {
			"toolberth.call.other." + f.worker.WorkerID, "toolberth.api.other.catalog", "toolberth.pull.other.x",
			"toolberth.job.refresh.other.up", "toolberth.job.reconnect.acme.up", "toolberth.event.acme.up.removed",
			"toolberth.audit.acme.admin", "toolberth.beat.x", "toolberth.alive.x", "_INBOX_toolberth.ops.x",
			"$KV.toolberth_catalog.acme.up", "$KV.toolberth_bodies.acme.x", "$KV.toolberth_state.token.x",
			"$JS.API.STREAM.INFO.KV_toolberth_catalog", "$JS.API.STREAM.MSG.GET.KV_toolberth_catalog", "$JS.API.STREAM.PURGE.toolberth_events",
			"$JS.API.DIRECT.GET.toolberth_events", "$JS.API.DIRECT.GET.toolberth_audit", "$JS.API.DIRECT.GET.KV_toolberth_bodies",
			"$JS.API.DIRECT.GET.KV_toolberth_bodies.$KV.toolberth_bodies.other.x", "$JS.API.DIRECT.GET.KV_toolberth_bodies.$KV.toolberth_bodies.*.>",
			"$JS.API.DIRECT.GET.KV_toolberth_state.$KV.toolberth_state.fleet",
			"$JS.API.CONSUMER.CREATE.KV_toolberth_catalog.x", "$JS.API.CONSUMER.CREATE.KV_toolberth_catalog.x.$KV.toolberth_catalog.>",
			"$JS.API.CONSUMER.CREATE.KV_toolberth_catalog.x.$KV.toolberth_catalog.other.*", "$JS.API.CONSUMER.CREATE.toolberth_events.x.toolberth.event.other.>",
			"$JS.API.CONSUMER.NAMES.KV_toolberth_catalog", "$JS.API.CONSUMER.MSG.NEXT.toolberth_jobs.workers",
			"sub >", "sub _INBOX.>", "sub _INBOX_toolberth.>", "sub _INBOX_toolberth.agent.other.>", "sub toolberth.event.>",
			"toolberth.gateways.note.all", "toolberth.gateways.call.any.x", "sub toolberth.gateways.>", "sub toolberth.gateways.note.all",
			"sub toolberth.call.acme.*", "sub toolberth.api.acme.call", "sub $KV.toolberth_catalog.>", "sub $JS.EVENT.>",
		},
		"ops": {
			"toolberth.beat.x", "toolberth.event.acme.up.removed", "$JS.API.STREAM.DELETE.toolberth_audit", "$JS.API.STREAM.PURGE.toolberth_audit",
			"$JS.API.STREAM.CREATE.mine", "sub toolberth.call.>", "sub toolberth.api.>", "sub " + agentInbox + ".>",
		},
		"worker": {"$JS.API.STREAM.INFO.orders", "$KV.orders.x", "orders.new", "sub orders.>", "sub " + agentInbox + ".>"},
	}
	// With these gone, nothing but a worker can be made to answer.
	forbidden["api"] = append(slices.Clone(forbidden["agent"]),
		"$JS.API.DIRECT.GET.toolberth_beats", "$JS.API.CONSUMER.INFO.toolberth_events.x", "toolberth.job.refresh.acme.up", "$SRV.PING")
	durables := 0
	for consumer := range stream.ListConsumers(ctx).Info() {
		if name := consumer.Config.Durable; name != "" {
			durables++
			forbidden["agent"] = append(forbidden["agent"],
				"$JS.API.CONSUMER.MSG.NEXT.toolberth_events."+name, "$JS.API.CONSUMER.CREATE.toolberth_events."+name+".toolberth.event.acme.>")
		}
	}
	if durables == 0 {
		t.Error("the workers' consumer was not found")
	}
	for user, subjects := range forbidden {
		nc, _ := f.connect(user, "_INBOX_toolberth."+user)
		for _, subject := range subjects {
			subject, subscribe := strings.CutPrefix(subject, "sub ")
			if subscribe {
				_, err = nc.SubscribeSync(subject)
			} else {
				err = nc.Publish(subject, nil)
			}
			// The server answers in order, so its refusal comes before its pong.
			if err = errors.Join(err, nc.Flush()); err != nil || !errors.Is(nc.LastError(), nats.ErrPermissionViolation) || !strings.Contains(nc.LastError().Error(), `"`+subject+`"`) {
				t.Errorf("%s may use %s: %v", user, subject, err)
			}
		}
	}

	// The subject must bind the body: naming another tenant there gets nothing.
	agent, _ := f.connect("agent", agentInbox)
	for subject, body := range map[string]string{
		"$JS.API.CONSUMER.CREATE.KV_toolberth_catalog.x.$KV.toolberth_catalog.acme.*": `{"stream_name":"KV_toolberth_catalog","config":{"filter_subject":"$KV.toolberth_catalog.>"}}`,
		"$JS.API.CONSUMER.CREATE.KV_toolberth_catalog.y.$KV.toolberth_catalog.acme.*": `{"stream_name":"KV_toolberth_catalog","config":{"filter_subjects":["$KV.toolberth_catalog.other.*"]}}`,
		"$JS.API.DIRECT.GET.toolberth_events.toolberth.event.acme.>":                  `{"last_by_subj":"toolberth.event.other.>"}`,
		"toolberth.call.acme." + f.worker.WorkerID:                                    `{"v":1,"op":"call","key":"other.up","method":"tools/call"}` + "\n" + `{"name":"echo"}`,
	} {
		reply, err := agent.RequestWithContext(ctx, subject, []byte(body))
		if err != nil || len(reply.Data) > 0 && !strings.Contains(string(reply.Data), `"error"`) {
			t.Errorf("%s: %+v, %v", subject, reply, err)
		}
	}
	if n := f.ups["other"].Counts().Executions; n > 0 {
		t.Errorf("%d calls ran in another tenant", n)
	}
	testRepliesStayInInboxes(f, root, agent)
}

// testRepliesStayInInboxes has the agent aim the worker's answers at subjects to
// which only the worker may write.
func testRepliesStayInInboxes(f confined, root, agent *nats.Conn) {
	t, ctx := f.t, patiently(f.t)
	const call = `{"v":1,"op":"call","key":"acme.up","method":"tools/call"`
	worker := "toolberth.call.acme." + f.worker.WorkerID
	for _, target := range []string{"$KV.toolberth_catalog.other.planted", "$KV.toolberth_state.token.planted", "toolberth.job.reconnect.other.planted", "toolberth.audit.planted.admin"} {
		written, err := root.SubscribeSync(target)
		if err = errors.Join(err, root.Flush(),
			agent.PublishRequest(worker, target, []byte(call+"}\n"+`{"name":"echo","arguments":{"id":"aimed"}}`)),
			agent.PublishRequest("toolberth.api.acme.call", target, []byte(`{"server":"up","tool":"echo","arguments":{"id":"aimed"}}`)),
			agent.PublishRequest("toolberth.api.acme.catalog", target, nil),
			agent.PublishRequest("toolberth.api.acme.cancel", target, []byte("junk")),
		); err != nil {
			t.Fatal(err)
		}
		transfer := fmt.Sprintf(`"transfer":{"subject":%q,"size":9}}`, target)
		for _, aimed := range [][2]string{
			{worker, call + "," + transfer + "\n"},
			{"toolberth.api.acme.call", "{" + transfer},
			{"toolberth.api.acme.call", fmt.Sprintf(`{"server":"up","tool":"progress","progress":%q}`, target)},
		} {
			if reply, err := agent.RequestWithContext(ctx, aimed[0], []byte(aimed[1])); err != nil || !strings.Contains(string(reply.Data), "bad-request") {
				t.Errorf("%s: %+v, %v", aimed, reply, err)
			}
		}

		// The same requests work with an inbox, and by their answers the others are long done.
		reply, err := agent.RequestWithContext(ctx, worker, []byte(call+"}\n"+`{"name":"echo","arguments":{"id":"honest"}}`))
		if err != nil || !strings.Contains(string(reply.Data), "honest") {
			t.Fatalf("%+v, %v", reply, err)
		}
		askAPI(t, agent, "acme", "call", map[string]any{"server": "up", "tool": "echo"})
		if err := root.Flush(); err != nil {
			t.Fatal(err)
		}
		if n, _, _ := written.Pending(); n > 0 || f.ups["acme"].ExecutionsOf("aimed") > 0 {
			t.Errorf("the worker wrote %d messages to %s, and ran %d such calls", n, target, f.ups["acme"].ExecutionsOf("aimed"))
		}
	}
}
