//go:build upgrade

package integration_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestUpgradeAndRollBackFailNoCallAndNoCommand(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released := today.Released()
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	// The wait covers a hand-over on a busy machine.
	entry := harness.HTTP(up).With("connectionWait", "50s")

	worker := released.Worker()
	file := today.Config("mcp.json", harness.Servers{"up": entry})
	released.Must("apply", file)
	revision := today.AwaitReady("up")["up"].Revision
	gateways := []*harness.Process{released.Gateway(), today.Gateway()}
	stops := []func(){keepCalling(t, today.Client(client.Options{}), up)}
	for _, gateway := range gateways {
		stops = append(stops, keepCallingGateway(t, gateway, released.NewToken("steady"), up))
	}

	for round, next := range []*harness.Box{today, released, nil} {
		for side, box := range []*harness.Box{released, today} {
			harness.Contains(t, box.Must("apply", file), "unchanged")
			useEveryCommand(t, box, fmt.Sprintf("s%d-%d", round, side), worker, gateways)
		}
		if next == nil {
			break
		}
		heir := next.Worker()
		worker.Stop()
		worker = heir
		for _, box := range []*harness.Box{released, today} {
			if s := box.Await("up", func(s harness.Status) bool { return s.Ready() && s.Owner == heir.WorkerID }); s.Revision != revision {
				t.Errorf("a hand-over took the revision from %d to %d", revision, s.Revision)
			}
		}
	}
	for _, stop := range stops {
		stop()
	}
}

// useEveryCommand takes a server and a token through their lives with one side's commands.
func useEveryCommand(t *testing.T, box *harness.Box, name string, worker *harness.Process, gateways []*harness.Process) {
	t.Helper()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box.Must("apply", box.Config(name+".json", harness.Servers{name: harness.HTTP(server).With("sharing", "caller")}))
	if owner := box.AwaitReady(name)[name].Owner; owner != worker.WorkerID {
		t.Fatalf("the owner of %s is %s, want %s", name, owner, worker.WorkerID)
	}
	harness.Contains(t, box.Must("call", name, "echo", `{"id":"by-command"}`), "by-command")
	server.SetTools(mcptest.Tools("echo", "counter")...)
	box.Must("refresh", name)
	if tools := box.Status()[name].Tools; tools != 2 {
		t.Errorf("%s has %d tools after a refresh", name, tools)
	}

	token := box.NewToken(name, "--server", name)
	if r := box.Feed("Bearer own", "credential", "set", name, "--caller", name, "--header", "Authorization"); r.Code != 0 {
		t.Fatalf("credential set: %+v", r)
	}
	for _, gateway := range gateways {
		v := visitor{t: t, url: gateway.URL, token: token}
		v.awaitTools(name+"__counter", name+"__echo")
		harness.Contains(t, v.call(name+"__echo", `{"id":"by-gateway"}`), "by-gateway")
	}
	if n := server.CountsFor("Bearer own").Executions; n != len(gateways) {
		t.Errorf("%d calls of %s ran with the caller's own credential", n, name)
	}
	box.Must("token", "revoke", name)
	for _, gateway := range gateways {
		awaitStatus(t, gateway, token, http.StatusUnauthorized)
	}

	box.Must("remove", name)
	box.Await(name, func(s harness.Status) bool { return s.Name == "" })
	server.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 })
}

func awaitStatus(t *testing.T, gateway *harness.Process, token string, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, body := (visitor{t: t, url: gateway.URL, token: token}).try(visit{path: "/mcp", rpc: "tools/list", body: "{}"}); got != want {
			return fmt.Errorf("%s answers %d, want %d: %s", gateway.URL, got, want, body)
		}
		return nil
	})
}

// withToken is an HTTP transport that sends itself as the bearer token.
type withToken string

func (token withToken) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

// keepCallingGateway is keepCalling for an MCP client of a gateway.
func keepCallingGateway(t *testing.T, gateway *harness.Process, token string, s *mcptest.Server) (stop func()) {
	t.Helper()
	c, err := connectSDK(t, &mcp.StreamableClientTransport{Endpoint: gateway.URL + "/mcp", HTTPClient: &http.Client{Transport: withToken(token)}}, "")
	noError(t, err)
	noError(t, c.awaitTool(patiently(t), "up__echo"))
	var caller sync.WaitGroup
	done := make(chan struct{})
	caller.Go(func() {
		pace := time.NewTicker(20 * time.Millisecond)
		defer pace.Stop()
		for n := 0; ; n++ {
			id := fmt.Sprint(gateway.PID(), "/", n)
			if err := c.echo(t.Context(), "up__echo", id); err != nil || s.ExecutionsOf(id) != 1 {
				t.Errorf("call %s ran %d times: %v", id, s.ExecutionsOf(id), err)
				return
			}
			select {
			case <-done:
				return
			case <-pace.C:
			}
		}
	})
	stop = sync.OnceFunc(func() { close(done); caller.Wait() })
	t.Cleanup(stop)
	return stop
}

func TestUpgradeKeepsAReleasedWorkerOffAServerThatNeedsAFeature(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released := today.Released()
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	released.Worker("--label", "needs=quotas=a-newer-worker")
	today.Must("apply", today.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("connectionWait", "10ms")}))
	today.AwaitReady("up")

	registerAsALaterVersion(t, today, "up", map[string]string{"needs=quotas": "a-newer-worker"})
	awaitNewerWorker(t, today, up)
	released.Expect(1, harness.Args("call up echo {}"), "not run")
	if n := up.Counts().Executions; n != 0 {
		t.Errorf("%d calls ran", n)
	}
}

func TestUpgradeKeepsATokenWithANewLimitFromAReleasedGateway(t *testing.T) {
	t.Parallel()
	today := harness.New(t).OnNATS(natstest.Start(t).URL())
	released := today.Released()
	today.Worker()
	plain, limited := today.NewToken("plain"), today.NewToken("limited")
	var tokens []struct{ ID, Caller string }
	today.JSON(&tokens, "token", "list")
	s, key := openStore(t, today)
	for _, token := range tokens {
		if token.Caller != "limited" {
			continue
		}
		_, err := s.State.Update(patiently(t), "token."+token.ID, nil, func(value []byte) ([]byte, error) {
			text, err := key.Open(value, "token", token.ID)
			return key.Seal([]byte(strings.Replace(string(text), `"v":1`, `"v":2,"networks":["10.0.0.0/8"]`, 1)), "token", token.ID), err
		})
		noError(t, err)
	}
	for _, gateway := range []*harness.Process{released.Gateway(), today.Gateway()} {
		awaitStatus(t, gateway, plain, http.StatusOK)
		awaitStatus(t, gateway, limited, http.StatusUnauthorized)
	}
}
