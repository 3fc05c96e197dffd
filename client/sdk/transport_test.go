package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/client/sdk"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %.200v\nwant %.200v", what, got, want)
	}
}

func eachEra(t *testing.T, test func(t *testing.T, version string)) {
	t.Parallel()
	for _, version := range []string{mcpwire.LatestLegacy, mcpwire.FirstModern} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// fleet is a fleet whose agents have the printed agent permissions and no fleet key.
type fleet struct {
	*fleettest.Fleet
	t     *testing.T
	store *store.Store
	key   *seal.Key
}

const agentInbox = "_INBOX_toolberth.agent"

func startFleet(t *testing.T) fleet {
	names := must(store.New(natstest.Start(t).Connect(), ""))(t) // the permissions name a store's streams
	config := filepath.Join(t.TempDir(), "nats.conf")
	users := fmt.Sprintf("authorization { users = [\n{ user: root, password: p }\n{\nuser: agent, password: p\n%s}\n] }\n",
		access.AgentPermissions(names, events.DefaultTenant, agentInbox).Config())
	equal(t, "writing", os.WriteFile(config, []byte(users), 0o600), nil)
	parsed := must(server.ProcessConfigFile(config))(t)
	f := fleettest.StartOn(t, natstest.Start(t, func(o *server.Options) { o.Users, o.NoAuthUser = parsed.Users, "root" }))
	return fleet{f, t, must(store.New(f.NATS.Connect(), ""))(t), must(seal.Parse(f.Key))(t)}
}

func (f fleet) serve(spec events.Spec, tools ...string) *mcptest.Server {
	up := mcptest.Start(f.t, mcptest.Options{Tools: mcptest.Tools(tools...)})
	spec.Endpoint = up.Endpoint(events.HTTP)
	f.Add(spec)
	return up
}

// agent returns a client. A subject that it may not use fails the test.
func (f fleet) agent(o client.Options) *client.Client {
	nc := f.NATS.Connect(nats.UserInfo("agent", "p"), nats.CustomInboxPrefix(agentInbox),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				f.t.Error(err)
			}
		}))
	c := must(client.New(fleettest.Context(f.t), nc, o))(f.t)
	f.t.Cleanup(c.Close)
	return c
}

// holder returns a client with a new token.
func (f fleet) holder(token access.Token) *client.Client {
	token.Tenant = events.DefaultTenant
	_, bearer, err := access.Create(f.t.Context(), f.store, f.key, token)
	return f.agent(client.Options{Token: must(bearer, err)(f.t)})
}

type session struct {
	*mcp.ClientSession
	t       *testing.T
	changed chan struct{}
}

func connect(t *testing.T, transport *sdk.Transport, version string) session {
	s := session{t: t, changed: make(chan struct{}, 100)}
	c := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { s.changed <- struct{}{} },
	})
	ctx, cancel := context.WithCancel(fleettest.Context(t))
	defer cancel() // the session must outlast it
	s.ClientSession = must(c.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version}))(t)
	t.Cleanup(func() { equal(t, "closing", s.Close(), nil) })
	equal(t, "version", s.InitializeResult().ProtocolVersion, version)
	return s
}

func (s session) tools() string {
	var names []string
	for _, tool := range must(s.ListTools(fleettest.Context(s.t), nil))(s.t).Tools {
		names = append(names, tool.Name)
	}
	return strings.Join(names, " ")
}

// call returns the text of a result, or else the code of toolberth's or of JSON-RPC's error.
func (s session) call(tool, arguments string) string {
	result, err := s.CallTool(fleettest.Context(s.t), &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
	if failure, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return fmt.Sprint(failure.Code)
	}
	if failure, ok := must(result, err)(s.t).Meta["toolberth/error"].(map[string]any); ok {
		return fmt.Sprint(failure["code"])
	}
	return result.Content[0].(*mcp.TextContent).Text
}

func TestAnAgentWithNoKeyListsCallsAndHearsOfChanges(t *testing.T) {
	eachEra(t, func(t *testing.T, version string) {
		f := startFleet(t)
		up := f.serve(events.Spec{Name: "a"}, "echo")
		f.serve(events.Spec{Name: "b"}, "other")
		c := f.agent(client.Options{})
		all, one := connect(t, &sdk.Transport{Client: c}, version), connect(t, &sdk.Transport{Client: c, Server: "a"}, version)
		equal(t, "all tools", all.tools(), "a__echo b__other")
		equal(t, "one server's", one.tools(), "echo")
		equal(t, "a call", all.call("a__echo", `{"id":9007199254740993}`), `{"id":9007199254740993}`)
		large := `{"text":"` + strings.Repeat("x", 1500_000) + `"}`
		equal(t, "a call too large for one NATS message", one.call("echo", large), large)

		up.SetTools(mcptest.Tool("new"))
		waittest.Receive(t, all.changed)
		waittest.Receive(t, one.changed)
		equal(t, "after a change", all.tools()+", "+one.tools(), "a__new b__other, new")
	})
}

func TestWorkersHoldASessionToItsClientsToken(t *testing.T) {
	eachEra(t, func(t *testing.T, version string) {
		f := startFleet(t)
		a, b := f.serve(events.Spec{Name: "a"}, "echo", "erase"), f.serve(events.Spec{Name: "b"}, "echo")
		over := func(c *client.Client) session { return connect(t, &sdk.Transport{Client: c}, version) }
		confined := over(f.holder(access.Token{Caller: "c", Role: access.Call, Servers: []string{"a"}, Tools: []string{"echo"}}))
		equal(t, "the list, which is the mirror's", confined.tools(), "a__echo a__erase b__echo")
		equal(t, "its own tool", confined.call("a__echo", "{}"), "{}")
		equal(t, "another tool", confined.call("a__erase", "{}"), "-32602")
		equal(t, "another server", confined.call("b__echo", "{}"), "-32602")
		equal(t, "a reader", over(f.holder(access.Token{Caller: "r", Role: access.Read})).call("a__echo", "{}"), "denied")
		equal(t, "a mistyped token", over(f.agent(client.Options{Token: "mistyped"})).call("a__echo", "{}"), "denied")
		equal(t, "executions", a.Counts().Executions+b.Counts().Executions, 1)

		onlyB := f.agent(client.Options{Catalogs: func(server string) bool { return server == "b" }})
		equal(t, "the list of a narrowed mirror", over(onlyB).tools(), "b__echo")
	})
}

func TestATokenWithItsOwnCredentialGetsItsOwnCatalog(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	up := f.serve(events.Spec{Name: "s", Sharing: events.PerCaller}, "common")
	up.SetToolsFor("Bearer hers", mcptest.Tool("private"))
	record := f.Await("s", fleettest.Ready).Record()
	secret := registry.CallerCredential(f.store, f.key, record, "alice")
	equal(t, "storing", secret.Swap(t.Context(), []byte(`{"headers":{"Authorization":"Bearer hers"}}`), 0), nil)
	equal(t, "marking", registry.MarkCaller(t.Context(), f.store, record, "alice", true), nil)

	as := func(name string, role access.Role) session {
		return connect(t, &sdk.Transport{Client: f.holder(access.Token{Caller: name, Role: role})}, mcpwire.FirstModern)
	}
	hers := as("alice", access.Call)
	waittest.Until(t, "she gets her own tools", func() bool { return hers.tools() == "s__private" })
	hers.call("s__private", "{}")
	equal(t, "run with her credential", up.CountsFor("Bearer hers").Executions, 1)
	equal(t, "another caller's", as("bob", access.Call).tools(), "s__common")
	equal(t, "a reader's", as("carol", access.Read).tools(), "s__common")
}

func TestClosingAConnectionCancelsItsCalls(t *testing.T) {
	t.Parallel()
	f := startFleet(t)
	up := f.serve(events.Spec{Name: "s"}, "block")
	conn := must((&sdk.Transport{Client: f.agent(client.Options{})}).Connect(t.Context()))(t)
	call := &jsonrpc.Request{ID: must(jsonrpc.MakeID("1"))(t), Method: mcpwire.MethodCallTool, Params: []byte(`{"name":"s__block"}`)}
	equal(t, "writing", conn.Write(t.Context(), call), nil)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 1 })
	equal(t, "closing", conn.Close(), nil)
	up.Wait(t, func(c mcptest.Counts) bool { return c.Running == 0 })
	equal(t, "a later write fails", conn.Write(t.Context(), call) != nil, true)
}

func TestConnectSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	_, err := new(sdk.Transport).Connect(t.Context())
	equal(t, "no client", fmt.Sprint(err), "sdk.Transport needs a Client, from client.New")
	_, err = (&sdk.Transport{Client: fleettest.Start(t).Client, Server: "none"}).Connect(t.Context())
	equal(t, "no such server", errors.Is(err, events.UnknownServer), true)
}

func TestAnAgentLinksOnlyWhatItUses(t *testing.T) {
	t.Parallel()
	never := []string{"nats-io/nats-server", "spf13/cobra", "otel/sdk", "toolberth/workers", "internal/upstream"}
	for pkg, unwanted := range map[string][]string{
		".":  never,
		"..": append([]string{"internal/gateway", "internal/access", "prometheus"}, never...),
	} {
		linked := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", pkg).Output())(t))
		equal(t, pkg+" links nats.go", strings.Contains(linked, "nats-io/nats.go"), true)
		for _, name := range unwanted {
			equal(t, pkg+" links "+name, strings.Contains(linked, name), false)
		}
	}
}
