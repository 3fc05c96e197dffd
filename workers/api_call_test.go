package workers_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestAPICallsKeepTheirJSON(t *testing.T) {
	a, f, s := startAPIAgent(t, "echo", "fail", "error", "cut")
	const arguments = `{"z":9007199254740993,"a":"<é>","f":1.10}`
	a.want(a.ask("call", `{"server":"s","tool":"echo","arguments":%s}`, arguments), "result.structuredContent", arguments)
	a.want(a.ask("call", `{"server":"s","tool":"echo","arguments":null,"params":null,"snapshot":null,"timeout":null}`), "result.structuredContent", `{}`)
	a.want(a.ask("call", `{"server":"s","tool":"error"}`), "result.isError", `true`)
	a.want(a.ask("call", `{"server":"s","tool":"fail"}`), "error.[code,server.code]", `["server-error",-32050]`)
	a.want(a.ask("call", `{"server":"s","tool":"missing"}`), "error.code", `"unknown-tool"`)

	s.SetResources(mcptest.Resource("note://1"))
	mustRefresh(t, f.Client, "s")
	a.want(a.ask("call", `{"server":"s","method":"resources/read","params":{"uri":"note://1"}}`), "result.contents.0.uri", `"note://1"`)

	a.want(a.ask("call", `{"server":"s","tool":"cut"}`), "error.code", `"outcome-unknown"`)
	if n := s.Executions("cut"); n != 1 {
		t.Errorf("the call that was cut ran %d times", n)
	}
}

func TestAPIRefusesACallThroughAnOldSnapshot(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	const call = `{"server":"s","tool":"echo","snapshot":%s}`
	old := a.ask("catalog", `{"server":"s"}`).Get("server.snapshot").Raw
	a.want(a.ask("call", call, old), "result.structuredContent", `{}`)
	fresh := a.ask("refresh", `{"server":"s"}`).Get("server.snapshot").Raw
	a.want(a.ask("call", call, old), "error.code", `"stale-snapshot"`)
	a.want(a.ask("call", call, fresh), "result.structuredContent", `{}`)
	if n := s.Counts().Executions; n != 2 {
		t.Errorf("%d calls ran, want 2", n)
	}
}

// Each worker remembers an on-demand server for a while, so one can be behind the
// worker that an agent's last request went to.
func TestAPITakesAnOnDemandSnapshotFromAnyWorker(t *testing.T) {
	a, f, _ := startAPIAgent(t)
	f.StartWorker(f.NATS.Connect())
	s := mcptest.Start(t, mcptest.Options{})
	s.SetToolsFor("Bearer mine", mcptest.Tool("echo"))
	target := fmt.Sprintf(`"url":%q,"headers":{"authorization":"Bearer mine"}`, s.URL())
	for range 16 { // so that both workers get some
		a.want(a.ask("ensure", `{%s}`, target), "server.catalog.tools.#.name", `["echo"]`)
	}
	snapshot := a.ask("refresh", `{%s}`, target).Get("server.snapshot").Raw
	for range 16 {
		a.want(a.ask("call", `{%s,"tool":"echo","snapshot":%s}`, target, snapshot), "result.structuredContent", `{}`)
	}
	a.want(a.ask("catalog", ``), "servers.#.name", `["s"]`)
}

func TestAPISendsProgressBeforeTheResult(t *testing.T) {
	a, _, _ := startAPIAgent(t, "progress", "log")
	notes := a.listen(a.nc.NewInbox())
	a.ask("call", `{"server":"s","tool":"progress","arguments":{"steps":2},"progress":%q}`, notes.Subject)
	a.ask("call", `{"server":"s","tool":"log","arguments":{"message":"hi"},"progress":%q,"logLevel":"debug"}`, notes.Subject)
	if n, _, _ := notes.Pending(); n != 3 {
		t.Fatalf("%d notes came before the results, want 3", n)
	}
	a.want(a.next(notes), "[method,params.progress,params.total]", `["notifications/progress",1,2]`)
	a.want(a.next(notes), "[method,params.progress]", `["notifications/progress",2]`)
	a.want(a.next(notes), "[method,params.data]", `["notifications/message","hi"]`)
}

func TestAPICancelEndsOnlyTheCallersOwnCall(t *testing.T) {
	a, f, s := startAPIAgent(t, "block")
	token := a.token(f, access.Token{Caller: "alice", Role: access.Call})
	hers := a.send("call", `{"server":"s","tool":"block","id":"1","token":%q}`, token)
	mine := a.send("call", `{"server":"s","tool":"block","id":"1"}`)
	s.Wait(t, running(2))

	a.ask("other.cancel", `{"id":"1","token":%q}`, token)
	a.want(a.ask("cancel", `{"id":"1"}`), "@this", `{"v":1}`)
	a.want(a.next(mine), "error.code", `"outcome-unknown"`)
	s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 })
	s.Unblock()
	a.want(a.next(hers), "result.content.0.type", `"text"`)
}

func TestAPICancelThatOvertakesItsCallStopsIt(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo")
	a.ask("cancel", `{"id":"early"}`)
	a.want(a.ask("call", `{"server":"s","tool":"echo","id":"early"}`), "error.code", `"unavailable"`)
	if n := s.Counts().Executions; n != 0 {
		t.Errorf("%d calls ran", n)
	}
}

func TestAPICancelReachesAWorkerThatIsDraining(t *testing.T) {
	a, f, s := startAPIAgent(t, "block")
	call := a.send("call", `{"server":"s","tool":"block","id":"long"}`)
	s.Wait(t, running(1))
	var shutdown sync.WaitGroup
	defer shutdown.Wait()
	shutdown.Go(func() { f.Worker.Shutdown(context.Background()) })
	waittest.Until(t, "the service to stop", func() bool {
		_, err := a.nc.Request("$SRV.PING.toolberth", nil, waittest.Patience/100)
		return errors.Is(err, nats.ErrNoResponders)
	})
	a.ask("cancel", `{"id":"long"}`)
	a.want(a.next(call), "error.code", `"outcome-unknown"`)
}

func TestAPITimeoutIsADeadlineNotACancel(t *testing.T) {
	a, f, s := startAPIAgent(t, "block")
	waittest.Until(t, "a call to start within its timeout", func() bool {
		return a.ask("call", `{"server":"s","tool":"block","timeout":"200ms"}`).Get("error.code").Str == "outcome-unknown"
	})
	s.Wait(t, running(0))
	activity, err := f.Activity(fleettest.Context(t), "s", client.Caller{})
	if err != nil || activity.LastFailure != "outcome-unknown" {
		t.Errorf("the owner counts it as %q (%v)", activity.LastFailure, err)
	}
}

func TestAPITransfersWhatDoesNotFitInAMessage(t *testing.T) {
	a, _, s := startAPIAgent(t, "echo", "big")
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprint(&text, i, " ")
	}
	arguments := `{"text":"` + text.String() + `"}`
	request := `{"server":"s","tool":"echo","arguments":` + arguments + `}`
	body, err := a.nc.Subscribe(a.nc.NewInbox(), func(msg *nats.Msg) {
		from, _ := strconv.Atoi(string(msg.Data))
		_ = msg.Respond([]byte(request[from:min(from+10_000, len(request))]))
	})
	if err != nil {
		t.Fatal(err)
	}
	const transfer = `{"transfer":{"subject":%q,"size":%d}}`
	a.want(a.ask("call", transfer, body.Subject, len(request)), "result.structuredContent", arguments)

	pulls, _ := body.Delivered()
	a.want(a.ask("call", transfer, body.Subject, 64<<20+1), "error.code", `"too-large"`)
	a.want(a.ask("call", transfer, body.Subject, 0), "error.code", `"bad-request"`)
	if now, _ := body.Delivered(); now != pulls || s.Counts().Executions != 1 {
		t.Errorf("refused transfers were pulled %d times, and %d calls ran", now-pulls, s.Counts().Executions)
	}

	// A reply of any size about the limit must arrive, one way or the other.
	for size := 16<<10 - 2300; size < 16<<10+100; size += 50 {
		if got := a.ask("call", `{"server":"s","tool":"big","arguments":{"bytes":%d}}`, size).Get("result.content.0.text").Str; len(got) != size {
			t.Errorf("a text of %d bytes came as %d", size, len(got))
		}
	}
}
