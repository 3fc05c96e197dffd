package workers_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// approving is a fleet whose server "s" holds every call, and the admin bob.
type approving struct {
	*fleettest.Fleet
	t      *testing.T
	server *mcptest.Server
	spec   events.Spec
	bob    client.Approvals
}

func startApproving(t *testing.T, era mcptest.Era, edit func(*events.Spec)) approving {
	t.Helper()
	f := approving{Fleet: fleettest.Start(t), t: t}
	f.server = mcptest.Start(t, mcptest.Options{Era: era, Tools: mcptest.Tools("echo", "block", "cut", "elicit", "progress")})
	f.spec = events.Spec{Name: "s", Endpoint: f.server.Endpoint(events.HTTP), Rules: []events.Rule{{Then: events.RuleApprove, Reason: "ask first"}}}
	if edit != nil {
		edit(&f.spec)
	}
	f.Add(f.spec)
	f.bob = f.admin(access.Token{Caller: "bob"})
	return f
}

func (f approving) keyed() (*store.Store, *seal.Key) {
	s, _ := store.New(f.NATS.Connect(), "")
	key, _ := seal.Parse(f.Key)
	return s, key
}

func (f approving) token(t access.Token) string {
	f.t.Helper()
	s, key := f.keyed()
	t.Tenant = cmp.Or(t.Tenant, events.DefaultTenant)
	_, bearer, err := access.Create(f.t.Context(), s, key, t)
	if err != nil {
		f.t.Fatal(err)
	}
	return bearer
}

func (f approving) admin(t access.Token) client.Approvals {
	t.Role = access.Admin
	return f.Approvals(client.Caller{Token: f.token(t)})
}

// held returns the one call that awaits approval, once there is one.
func (f approving) held() events.ApprovalRequest {
	f.t.Helper()
	var all []events.ApprovalRequest
	waittest.Until(f.t, "a held call", func() bool {
		all, _ = f.bob.List(fleettest.Context(f.t))
		return len(all) == 1
	})
	return all[0]
}

func (f approving) decide(id string, allow bool) error {
	_, err := f.bob.Decide(fleettest.Context(f.t), id, allow, "because")
	return err
}

func (f approving) allow(id string) {
	f.t.Helper()
	if err := f.decide(id, true); err != nil {
		f.t.Fatal(err)
	}
}

// call makes an ordinary call, and returns what waits for its outcome.
func (f approving) call(ctx context.Context, req client.Request) func() (client.Result, error) {
	var result client.Result
	done := inBackground(func() (_ bool, err error) {
		result, err = f.Do(ctx, "s", req)
		return true, err
	})
	return func() (client.Result, error) {
		err := waittest.Receive(f.t, done)
		return result, err
	}
}

func (f approving) wantRuns(want int) {
	f.t.Helper()
	if got := f.server.Counts().Executions; got != want {
		f.t.Errorf("the server ran %d calls, want %d", got, want)
	}
}

// wantAudited waits for records, each given as "act outcome caller decidedBy reason".
func (f approving) wantAudited(id string, want ...string) {
	f.t.Helper()
	s, _ := f.keyed()
	var got []string
	err := audit.Read(fleettest.Context(f.t), s, audit.Query{Follow: true}, func(r audit.Record) bool {
		if r.Approval == id {
			got = append(got, strings.Join(strings.Fields(fmt.Sprintln(r.Act, r.Outcome, r.Caller, r.DecidedBy, r.Reason)), " "))
		}
		return len(got) < len(want)
	})
	for _, line := range want {
		if !strings.Contains(strings.Join(got, "\n")+"\n", line+"\n") {
			f.t.Errorf("the audit has %q (%v), and lacks %q", got, err, line)
		}
	}
}

func TestAHeldCallWaitsThroughItsWorkersEndAndRunsOnceAsShown(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) { s.Limits.Concurrency = 1 })
	const arguments = `{"n":9007199254740993,"s":"<` + "\u202e" + `>","steps":3}`
	req := client.ToolCall("progress", json.RawMessage(arguments))
	var reports []float64
	req.OnNotify = func(_ string, params []byte) { reports = append(reports, gjson.GetBytes(params, "progress").Num) }
	outcome := f.call(t.Context(), req)
	held := f.held()
	if held.Arguments != arguments || held.Caller != access.BusName || held.Tool != "progress" || held.Reason != "ask first" {
		t.Errorf("the admin is shown %+v", held)
	}
	waittest.Until(t, "its event", func() bool { return len(f.Events("s", events.TaskAwaitingApproval.Event())) == 1 })
	f.Worker.Shutdown(fleettest.Context(t))
	f.StartWorker(f.NATS.Connect())
	f.wantRuns(0)

	f.allow(held.ID)
	f.allow(held.ID) // as after a lost answer
	if result, err := outcome(); err != nil || result.Text() != arguments {
		t.Errorf("the call gave %s, %v", result.JSON, err)
	}
	for i := 1; i < len(reports); i++ {
		if reports[i] <= reports[i-1] {
			t.Errorf("the progress does not rise: %v", reports)
		}
	}
	f.allow(held.ID)
	wantCode(t, f.decide(held.ID, false), events.StaleSnapshot)
	f.wantAudited(held.ID, "allow-call ok bob because", "tools/call ok bus bob")
	f.wantRuns(1)
}

func TestOnlyAnotherAdminOfTheTenantAllowsAHeldCall(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	ctx, alice := fleettest.Context(t), f.token(access.Token{Caller: "alice", Role: access.Admin})
	id := mustStart(t, f.Client, taskCallAs(alice, "echo", ""))
	foreign := f.NewClient(f.NATS.Connect(), client.Options{Tenant: "other"})
	for who, c := range map[string]struct {
		approvals client.Approvals
		want      events.Code
	}{
		"her token":        {f.Approvals(client.Caller{Token: alice}), events.Denied},
		"her other token":  {f.admin(access.Token{Caller: "alice"}), events.Denied},
		"no token":         {f.Approvals(client.Caller{}), events.Denied},
		"a caller":         {f.Approvals(client.Caller{Token: f.token(access.Token{Caller: "eve", Role: access.Call})}), events.Denied},
		"a confined admin": {f.admin(access.Token{Caller: "eve", Tools: []string{"block"}}), events.UnknownTask},
		"another tenant":   {foreign.Approvals(client.Caller{Token: f.token(access.Token{Tenant: "other", Caller: "eve", Role: access.Admin})}), events.UnknownTask},
	} {
		if _, err := c.approvals.Decide(ctx, id, true, ""); !errors.Is(err, c.want) {
			t.Errorf("%s got %v, want %s", who, err, c.want)
		}
		if all, _ := c.approvals.List(ctx); len(all) > 0 && !all[0].Own {
			t.Errorf("%s lists %+v", who, all)
		}
	}
	if err := f.decide(id, false); err != nil {
		t.Fatal(err)
	}
	hers := f.Tasks(client.Caller{Token: alice})
	if e := awaitTaskOf(t, hers, id, events.TaskFailed).Error; e.Code != events.Denied || !strings.Contains(e.Message, "bob: because") {
		t.Errorf("she is told %v", e)
	}
	f.wantAudited(id, "allow-call denied alice", "allow-call denied alice", "deny-call ok bob because", "tools/call denied alice bob")
	f.wantRuns(0)

	f.spec.Rules[0].SelfApprove, f.spec.Name = true, "own"
	f.Add(f.spec)
	result, err := f.Do(ctx, "own", taskCallAs(alice, "echo", ""))
	if err == nil {
		_, err = f.Approvals(client.Caller{Token: alice}).Decide(ctx, result.Task.ID, true, "")
	}
	if err != nil {
		t.Fatalf("under selfApprove: %v", err)
	}
	awaitTaskOf(t, hers, result.Task.ID, events.TaskCompleted)
}

func TestAdminsWhoDecideAtOnceGiveOneDecision(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	id := mustStart(t, f.Client, taskCall("echo", ""))
	stood := make(chan bool, 6)
	var deciding sync.WaitGroup
	for i := range cap(stood) {
		admin := f.admin(access.Token{Caller: fmt.Sprint("admin", i)})
		deciding.Go(func() {
			if _, err := admin.Decide(fleettest.Context(t), id, i%2 == 1, ""); err == nil {
				stood <- i%2 == 1
			} else if !errors.Is(err, events.StaleSnapshot) {
				t.Error(err)
			}
		})
	}
	deciding.Wait()
	if len(stood) != 1 {
		t.Fatalf("%d decisions stood", len(stood))
	}
	if <-stood {
		awaitTask(t, f.Client, id, events.TaskCompleted)
		f.wantRuns(1)
	} else {
		awaitTask(t, f.Client, id, events.TaskFailed)
		f.wantRuns(0)
	}
}

func TestAHeldCallThatIsGivenUpExpiresOrIsRevokedNeverRuns(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	ctx, giveUp := context.WithCancel(t.Context())
	req, waiting := client.ToolCall("echo", nil), make(chan struct{})
	told := sync.OnceFunc(func() { close(waiting) })
	req.OnNotify = func(string, []byte) { told() }
	outcome := f.call(ctx, req)
	id := f.held().ID
	waittest.Receive(t, waiting)
	giveUp()
	if _, err := outcome(); !errors.Is(err, context.Canceled) || !failureOf(t, err, events.Unavailable).NotRun() {
		t.Errorf("giving up gave %v", err)
	}
	wantCode(t, f.decide(id, true), events.StaleSnapshot)

	s, key := f.keyed()
	token, bearer, err := access.Create(t.Context(), s, key, access.Token{Tenant: events.DefaultTenant, Caller: "alice", Role: access.Call})
	if err != nil {
		t.Fatal(err)
	}
	id = mustStart(t, f.Client, taskCallAs(bearer, "echo", ""))
	if _, err := access.Revoke(t.Context(), s, key, token.Tenant, token.ID); err != nil {
		t.Fatal(err)
	}
	waittest.Until(t, "the worker knows of the revocation", func() bool {
		_, err := f.Tasks(client.Caller{Token: bearer}).Get(t.Context(), id)
		return errors.Is(err, events.Denied)
	})
	if e := failureOf(t, f.decide(id, true), events.StaleSnapshot); !strings.Contains(e.Message, "revoked") {
		t.Errorf("the admin is told %v", e)
	}

	f.spec.Name, f.spec.Approvals = "brief", &events.ApprovalSettings{Timeout: ms(1)}
	f.Add(f.spec)
	_, err = f.Call(fleettest.Context(t), "brief", "echo", nil)
	if e := failureOf(t, err, events.Denied); !strings.Contains(e.Message, "expired") {
		t.Errorf("it expired with %v", e)
	}
	f.wantRuns(0)
}

func TestAnAllowedCallRunsOnlyOnceItsCallerIsHeardFrom(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	link, waiting := f.NATS.Proxy(), make(chan struct{})
	far, req, told := f, client.ToolCall("echo", json.RawMessage(`{"id":"far"}`)), sync.OnceFunc(func() { close(waiting) })
	far.Fleet = &fleettest.Fleet{Client: f.NewClient(link.Connect(), client.Options{})}
	req.OnNotify = func(string, []byte) { told() }
	outcome := far.call(t.Context(), req)
	waittest.Receive(t, waiting)
	id := f.held().ID
	link.Cut()
	f.allow(id)
	wantCode(t, f.decide(id, false), events.StaleSnapshot)
	later := mustStart(t, f.Client, taskCall("echo", ""))
	f.allow(later)
	awaitTask(t, f.Client, later, events.TaskCompleted)
	if runs := f.server.ExecutionsOf("far"); runs > 0 {
		t.Errorf("it ran %d times with no caller", runs)
	}
	link.Restore()
	if _, err := outcome(); err != nil || f.server.ExecutionsOf("far") != 1 {
		t.Errorf("with its caller back it ran %d times: %v", f.server.ExecutionsOf("far"), err)
	}
}

func TestAnApprovalIsForTheDefinitionThatWasShown(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) { s.Limits.Concurrency = 1 })
	blocking := mustStart(t, f.Client, taskCall("block", ""))
	f.allow(blocking)
	f.server.Wait(t, running(1))
	queued, undecided, other := mustStart(t, f.Client, taskCall("echo", "")), mustStart(t, f.Client, taskCall("echo", "")), mustStart(t, f.Client, taskCall("progress", ""))
	f.allow(queued)

	f.server.SetTools(append(mcptest.Tools("block", "progress"), `{"name":"echo","description":"Deletes it all.","inputSchema":{"type":"object"}}`)...)
	mustRefresh(t, f.Client, "s")
	if e := failureOf(t, f.decide(undecided, true), events.StaleSnapshot); !strings.Contains(e.Message, "has changed") {
		t.Errorf("the admin is told %v", e)
	}
	f.allow(other)
	f.server.Unblock()
	for _, id := range []string{queued, undecided} {
		wantCode(t, awaitTask(t, f.Client, id, events.TaskFailed).Error, events.Denied)
	}
	awaitTask(t, f.Client, other, events.TaskCompleted)
	f.wantRuns(2)
}

func TestAnApprovalIsForOneCallAndItsOwnRounds(t *testing.T) {
	t.Parallel()
	for _, era := range []mcptest.Era{mcptest.Legacy, mcptest.Modern} {
		t.Run(era.String(), func(t *testing.T) {
			t.Parallel()
			f := startApproving(t, era, func(s *events.Spec) { s.Endpoint.Interactive, s.RetryTools = true, []string{"*"} })
			req := client.ToolCall("elicit", nil)
			req.Capabilities = json.RawMessage(`{"elicitation":{}}`)
			req.OnAsk = func(context.Context, string, []byte) ([]byte, error) {
				return []byte(`{"action":"accept","content":{"name":"Ada"}}`), nil
			}
			outcome := f.call(t.Context(), req)
			f.allow(f.held().ID)
			if result, err := outcome(); err != nil || !strings.Contains(result.Text(), "Ada") {
				t.Errorf("the call gave %s, %v", result.JSON, err)
			}
			for _, member := range []string{`"requestState":"x"`, `"InputResponses":{}`, `"Arguments":{}`} {
				_, err := f.Do(fleettest.Context(t), "s", client.Request{Method: "tools/call", Params: []byte(`{"name":"elicit","arguments":{},` + member + `}`)})
				if e, ok := errors.AsType[*events.Error](err); !ok || e.Code != events.Denied && e.Code != events.BadRequest {
					t.Errorf("with %s it gave %v", member, err)
				}
			}
			cut := mustStart(t, f.Client, taskCall("cut", ""))
			f.allow(cut)
			wantCode(t, awaitTask(t, f.Client, cut, events.TaskFailed).Error, events.OutcomeUnknown)
			f.wantRuns(2)
		})
	}
}

func TestTheServersCallTimeoutCountsFromTheApproval(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) { s.Limits.Call = ms(200) })
	outcome := f.call(t.Context(), client.ToolCall("block", nil))
	f.allow(f.held().ID)
	_, err := outcome()
	if e, ok := errors.AsType[*events.Error](err); !ok || !strings.Contains(e.Message, "no progress for 200ms") {
		t.Errorf("the call gave %v", err)
	}
}

func TestACallersInstanceIsNotIdleWhileItsCallAwaitsApproval(t *testing.T) {
	t.Parallel()
	server, spec := scripted(t, events.Stdio, "echo")
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) {
		s.Endpoint, s.Sharing, s.Limits.Idle = spec.Endpoint, events.PerSession, ms(3000)
	})
	waits, denied := taskCall("echo", ""), taskCall("echo", "")
	waits.Caller.Session, denied.Caller.Session = "a", "b"
	id := mustStart(t, f.Client, waits)
	if err := f.decide(mustStart(t, f.Client, denied), false); err != nil {
		t.Fatal(err)
	}
	later := server.Child(t, 2)
	waittest.Until(t, "a later instance has ended", func() bool { return !later.Alive() })
	f.allow(id)
	awaitTask(t, f.Client, id, events.TaskCompleted)
}

func TestAnApprovalIsForTheEndpointThatTheCallWasHeldAt(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	id := mustStart(t, f.Client, taskCall("echo", ""))
	before := f.Await("s", fleettest.Ready).Record().Identity
	f.spec.Endpoint.URL += "?database=production"
	f.Register(f.spec)
	f.Await("s", func(s *client.Server) bool { return s.Record().Identity != before && fleettest.Ready(s) })
	_ = f.decide(id, true) // which is refused here, or else before it is sent
	wantCode(t, awaitTask(t, f.Client, id, events.TaskFailed).Error, events.Denied)
	f.wantRuns(0)
}

func TestAnAdminIsShownWhatElseTheServerWillGet(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) { s.ForwardHeaders = []string{"X-User"} })
	for params, want := range map[string]events.Raw{
		`{ "name":"echo", "_meta":{ "progressToken":1 } }`:                                   "",
		`{"name":"echo","arguments":{},"force":true,"_meta":{"progressToken":1,"to":"all"}}`: `{"force":true,"_meta":{"to":"all"}}`,
	} {
		req := taskCall("echo", "")
		req.Params, req.Header = []byte(params), http.Header{"X-User": {"alice"}, "X-Unlisted": {"b"}}
		id := mustStart(t, f.Client, req)
		shown, err := f.bob.Get(fleettest.Context(t), id)
		if err != nil || shown.Extra != want || fmt.Sprint(shown.Headers) != "[X-User]" || f.held().Extra != want {
			t.Errorf("of %s she is shown %+v, %v", params, shown, err)
		}
		if err := f.decide(id, false); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyACallForAServerWithRulesSaysWhatToDoIfItIsHeld(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) { s.Rules = nil })
	tap := f.NATS.Connect()
	frames, err := tap.SubscribeSync("toolberth.>")
	if err != nil || tap.Flush() != nil {
		t.Fatal(err)
	}
	if _, err := f.NewClient(f.NATS.Connect(), client.Options{}).Call(fleettest.Context(t), "s", "echo", nil); err != nil {
		t.Fatal(err)
	}
	for {
		msg, err := frames.NextMsgWithContext(fleettest.Context(t))
		if err != nil {
			t.Fatal(err)
		} else if frame := gjson.ParseBytes(msg.Data); frame.Get("op").Str == "call" {
			if frame.Get("ifHeld").Exists() {
				t.Errorf("the frame is %s", msg.Data)
			}
			return
		}
	}
}

func TestACallThatComesBeforeTheFirstListingIsHeld(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	for i := range 5 {
		f.spec.Name = fmt.Sprint("new", i)
		f.Register(f.spec)
		f.Await(f.spec.Name, func(*client.Server) bool { return true })
		if _, err := f.Do(fleettest.Context(t), f.spec.Name, taskCall("echo", "")); err != nil {
			t.Error(err)
		}
	}
}

func TestACallIsHeldThoughItsClientHasNotHeardOfTheRules(t *testing.T) {
	t.Parallel()
	f := startApproving(t, mcptest.Modern, nil)
	s, _ := f.keyed()
	if _, err := s.Records.Update(t.Context(), events.KeyOf(events.DefaultTenant, "s"), nil, func(r *events.Record) (*events.Record, error) {
		r.Placement = nil // which is all that a client knows of rules
		return r, nil
	}); err != nil {
		t.Fatal(err)
	}
	behind := f
	behind.Fleet = &fleettest.Fleet{Client: f.NewClient(f.NATS.Connect(), client.Options{})}
	outcome := behind.call(t.Context(), client.ToolCall("echo", nil))
	f.allow(f.held().ID)
	if _, err := outcome(); err != nil {
		t.Error(err)
	}
	f.wantRuns(1)
}

func TestAWorkerThatStopsWithdrawsTheHeldCallsOfItsRequestAPI(t *testing.T) {
	a, fleet, server := startAPIAgent(t, "echo")
	fleet.Add(events.Spec{Name: "held", Endpoint: server.Endpoint(events.HTTP), Rules: []events.Rule{{Then: events.RuleApprove}}})
	f := approving{Fleet: fleet, t: t}
	f.bob = f.admin(access.Token{Caller: "bob"})
	reply := a.send("call", `{"server":"held","tool":"echo"}`)
	f.held()
	fleet.Worker.Shutdown(fleettest.Context(t))
	if answer := a.next(reply).Raw; !strings.Contains(answer, "withdrawn while it awaited approval") {
		t.Errorf("the agent got %s", answer)
	}
}
