package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// askedClient is the go-sdk's client with an answer to every elicitation, given once
// before has returned.
func askedClient(t *testing.T, url, version string, before func()) *mcp.ClientSession {
	t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			before()
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": strings.Repeat("long ", 60_000)}}, nil
		},
	})
	session, err := client.Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: url + "/mcp"}, &mcp.ClientSessionOptions{ProtocolVersion: version})
	noError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session
}

func callText(ctx context.Context, session *mcp.ClientSession, tool string) string {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// The gateways have only the NATS permissions that are printed for them.
func TestSDKClientsOutliveTheGatewaysBehindABalancer(t *testing.T) {
	t.Parallel()
	f, ctx := startConfined(t), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("counter", "elicit")})
	f.ops.Must("apply", f.ops.Config("own.json", harness.Servers{"own": harness.HTTP(up).With("sharing", "session").With("interactive", true)}))
	f.ops.AwaitReady("own")
	balancer := f.ops.Balancer(3, "--no-auth")
	watcher, err := connectSDK(t, &mcp.StreamableClientTransport{Endpoint: balancer.URL + "/mcp"}, mcptest.LegacyVersion)
	noError(t, err)
	var sessions []*mcp.ClientSession
	for _, version := range bothVersions {
		sessions = append(sessions, askedClient(t, balancer.URL, version, func() {}))
	}

	var logs string
	for round := range 4 {
		for i, session := range sessions {
			if got := callText(ctx, session, "own__counter"); got != fmt.Sprint(round+1) {
				t.Errorf("%s, round %d: the count is %s", bothVersions[i], round, got)
			}
			if got := callText(ctx, session, "own__elicit"); strings.Count(got, "long ") != 60_000 {
				t.Errorf("%s, round %d: the answer is %.200s", bothVersions[i], round, got)
			}
		}
		if round < 3 {
			logs += balancer.Gateways()[0].Log()
			balancer.Replace((*harness.Process).Kill)
		}
	}
	_, err = watcher.tools(ctx)
	noError(t, err)
	f.ups["acme"].SetTools(mcptest.Tools("echo", "new")...)
	noError(t, watcher.awaitTool(ctx, "up__new"))
	if strings.Contains(strings.ToLower(logs), "permissions violation") {
		t.Errorf("NATS refused something:\n%s", logs)
	}
}

func TestAGatewayThatIsToldToStopFailsNoCallAndNoQuestion(t *testing.T) {
	t.Parallel()
	box, ctx := harness.New(t).OnNATS(natstest.Start(t).URL()), patiently(t)
	up := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "elicit")})
	box.Worker("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up).With("interactive", true)}))
	box.AwaitReady("up")
	balancer := box.Balancer(2, "--no-auth")
	stopping := balancer.Gateways()[0]

	// Each client has a question open on each gateway, and answers once one takes no more requests.
	var asked, answered, callers, steady sync.WaitGroup
	refusing := make(chan struct{})
	for _, version := range bothVersions {
		session := askedClient(t, balancer.URL, version, func() {
			asked.Done()
			<-refusing
		})
		for range 2 {
			asked.Add(1)
			answered.Go(func() {
				if got := callText(ctx, session, "up__elicit"); !strings.Contains(got, "long ") {
					t.Errorf("%s: the answer is %.200s", version, got)
				}
			})
			asked.Wait()
		}
	}
	for _, version := range bothVersions {
		c, err := connectSDK(t, &mcp.StreamableClientTransport{Endpoint: balancer.URL + "/mcp"}, version)
		noError(t, err)
		steady.Add(1)
		callers.Go(func() {
			isSteady := sync.OnceFunc(steady.Done)
			defer isSteady()
			pace := time.NewTicker(5 * time.Millisecond)
			defer pace.Stop()
			for n := 0; !stopping.Exited(); n++ {
				if err := c.echo(ctx, "up__echo", fmt.Sprint(version, n)); err != nil {
					t.Errorf("%s: call %d: %v", version, n, err)
					return
				}
				if n == 40 {
					isSteady()
				}
				<-pace.C
			}
		})
	}

	steady.Wait() // the balancer has its connections: TCP resets one that is made as a socket closes
	stopping.Signal(syscall.SIGTERM)
	harness.Eventually(t, func() error {
		resp, err := http.Get(stopping.URL + "/healthz")
		if err != nil {
			return nil
		}
		resp.Body.Close()
		return fmt.Errorf("it still answers: %s", resp.Status)
	})
	// Nothing shows that a gateway has stayed for its calls, but that it has not gone in time.
	time.AfterFunc(time.Second, func() { close(refusing) })
	answered.Wait()
	if code := stopping.Wait(); code != 0 {
		t.Errorf("the gateway ended with %d", code)
	}
	callers.Wait()
}

func TestASessionOutlivesARestartOfServeAndIsInNoBackup(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	serve := box.Serve()
	status := func(v visitor, r visit) int {
		code, _ := v.try(r)
		return code
	}
	v := visitor{t: t, url: serve.URL, token: box.Token()}
	kept, ended := v.inSession(), v.inSession()
	box.Must("backup", "fleet.bak")
	status(ended, visit{method: http.MethodDelete, path: "/mcp"})
	serve.Kill()
	serve = box.Serve()
	box.Must("restore", "fleet.bak")
	kept.url, ended.url = serve.URL, serve.URL
	ping := visit{path: "/mcp", rpc: "ping", body: "{}"}
	if got := fmt.Sprint(status(kept, ping), status(ended, ping)); got != "200 404" {
		t.Errorf("the session that was kept and the one that was ended get %s", got)
	}
	if warnings := serve.Logged(`"level":"WARN"`); warnings != nil {
		t.Errorf("the restart warned: %q", warnings)
	}
}
