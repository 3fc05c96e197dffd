package operations_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestMetricsAgreeWithTheServersCounts(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("zebra", "error", "fail")})
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	worker := box.Worker("--listen", freePort, "--config", box.Config("mcp.json", harness.Servers{
		"walrus": harness.HTTP(server).With("headers", map[string]string{"X-Key": "hunter2-hunter2"}),
		"off":    harness.HTTP(server).With("disabled", true),
	}))
	gateway := box.Gateway()
	token := box.NewToken("quokka")
	awaitTool(t, gateway, token, "walrus__zebra")
	box.Must("refresh", "walrus")
	box.Must("reconnect", "walrus")
	server.DropSessions(http.StatusNotFound)
	server.Wait(t, func(c mcptest.Counts) bool { return c.Connections == 3 })
	box.AwaitReady("walrus")

	for _, tool := range strings.Fields("zebra zebra zebra zebra error error fail narwhal") {
		request(t, gateway, token, "tools/call", `{"name":"walrus__`+tool+`"}`)
	}
	request(t, gateway, token, "narwhal/made-up", "{}")
	request(t, gateway, token, "initialize", `{"protocolVersion":"2025-11-25","capabilities":{}}`)

	counts := server.Counts()
	if counts.Executions != 7 {
		t.Fatalf("the server ran %d calls, want 7", counts.Executions)
	}
	ran := func(tool string) float64 { return float64(server.Executions(tool)) }
	ofWorker := awaitMetrics(t, worker, token, samples{
		`dials_total{outcome="ok"}`:                           float64(counts.Connections),
		`listing_duration_seconds_count{outcome="ok"}`:        float64(counts.Listings),
		`connections{state="pooled"}`:                         float64(counts.Sessions),
		`call_duration_seconds_count{outcome="ok"}`:           ran("zebra"),
		`call_duration_seconds_count{outcome="tool-error"}`:   ran("error"),
		`call_duration_seconds_count{outcome="server-error"}`: ran("fail"),
		`evictions_total{cause="session-lost"}`:               1,
		`connections_removed_total{reason="replaced"}`:        1,
		`servers{state="ready"}`:                              1,
		`servers{state="disabled"}`:                           1,
		`servers_failing_calls`:                               1,
		`fleet_workers`:                                       1,
		`fleet_unowned_servers`:                               0,
		`audit_dropped_total`:                                 0,
	})
	for _, name := range []string{"toolberth_job_lag_seconds_count", "toolberth_oldest_catalog_age_seconds", "go_goroutines"} {
		if ofWorker[name] <= 0 {
			t.Errorf("%s is %v", name, ofWorker[name])
		}
	}
	ofGateway := awaitMetrics(t, gateway, token, samples{
		`gateway_requests_total{method="tools/call"}`:                 8,
		`gateway_requests_total{method="other"}`:                      1,
		`gateway_request_errors_total{method="other"}`:                1,
		`gateway_call_duration_seconds_count{outcome="ok"}`:           ran("zebra") + ran("error"),
		`gateway_call_duration_seconds_count{outcome="server-error"}`: ran("fail"),
		`gateway_sessions{kind="session"}`:                            1,
	})
	for _, all := range []samples{ofWorker, ofGateway} {
		for series := range all {
			for _, name := range []string{"walrus", "zebra", "narwhal", "quokka", "hunter2", `"default"`} {
				if strings.Contains(series, name) {
					t.Errorf("the series %s has the name %s", series, name)
				}
			}
		}
	}
}

func TestMetricsShowWhatWaitsAndWhatIsBroken(t *testing.T) {
	t.Parallel()
	slow := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block")})
	drifting := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("one")})
	box := harness.New(t)
	serve := box.Serve("--allow-stdio=false", "--config", box.Config("mcp.json", harness.Servers{
		"slow": harness.HTTP(slow).With("concurrency", 1), "drifting": harness.HTTP(drifting).With("drift", "hold"),
		"homeless": harness.Stdio(slow),
	}))
	box.AwaitReady("slow", "drifting")
	drifting.SetTools(mcptest.Tools("one", "two")...)
	agent := box.Client(client.Options{})
	var calls sync.WaitGroup
	defer calls.Wait()
	for range 3 {
		calls.Go(func() {
			if _, err := agent.Call(t.Context(), "slow", "block", json.RawMessage("{}")); err != nil {
				t.Error(err)
			}
		})
	}
	awaitMetrics(t, serve, box.Token(), samples{"calls_running": 1, "calls_queued": 2, "held_changes": 1, "fleet_unowned_servers": 1})
	for n := 1; n <= 3; n++ {
		slow.Wait(t, func(c mcptest.Counts) bool { return c.Executions == n && c.Running == 1 })
		slow.Unblock()
	}
	calls.Wait()
	box.Must("approve", "drifting", "--yes")
	slow.Answer("tools/list", mcptest.Fail(-32603, "broken"))
	slow.Notify(mcptest.ToolList)
	got := awaitMetrics(t, serve, box.Token(), samples{
		"calls_running": 0, "calls_queued": 0, "call_queue_wait_seconds_count": 2, "held_changes": 0,
		`servers{state="reconnecting"}`: 1, "stale_catalogs": 1,
	})
	if name := `toolberth_listing_duration_seconds_count{outcome="failed"}`; got[name] == 0 {
		t.Errorf("%s is 0", name)
	}
}

func TestMetricsNeedATokenOfTheProcessesTenant(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	roles := []*harness.Process{box.Serve(), box.Worker("--listen", freePort), box.Gateway()}
	stranger := box.NewToken("admin", "--tenant", "acme", "--role", "admin")
	reader := box.NewToken("prometheus", "--role", "read", "--server", "none")
	for _, p := range roles {
		awaitMetrics(t, p, reader, samples{"ready": 1, "nats_connected": 1})
		for token, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, stranger: http.StatusForbidden} {
			if got, text := fetch(t, p.URL+"/metrics", token, ""); got != want || strings.Contains(text, "toolberth_") {
				t.Errorf("with the token %q, /metrics answered %d, want %d: %s", token, got, want, text)
			}
		}
	}
	awaitMetrics(t, box.Worker("--listen", freePort, "--no-auth"), "", samples{"ready": 1})
}

func TestMetricsCountTasks(t *testing.T) {
	t.Parallel()
	slow := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("block")})
	box := harness.New(t)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"slow": harness.HTTP(slow).With("concurrency", 1)}))
	box.AwaitReady("slow")
	for range 2 {
		box.Must("call", "slow", "block", "--task")
	}
	got := awaitMetrics(t, serve, box.Token(), samples{
		`fleet_tasks{state="working"}`: 1, `fleet_tasks{state="queued"}`: 1, "fleet_task_limit_bytes": 384 << 20,
	})
	if name := "toolberth_fleet_task_bytes"; got[name] <= 0 {
		t.Errorf("%s is %v", name, got[name])
	}
	for n := 1; n <= 2; n++ {
		slow.Wait(t, func(c mcptest.Counts) bool { return c.Executions == n && c.Running == 1 })
		slow.Unblock()
	}
	awaitMetrics(t, serve, box.Token(), samples{`fleet_tasks{state="working"}`: 0, `fleet_tasks{state="completed"}`: 2})
}
