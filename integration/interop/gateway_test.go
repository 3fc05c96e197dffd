//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// gatewayDoor is how a client gets to the gateway, and in which era.
type gatewayDoor struct {
	Modern  bool     `json:"modern"`
	URL     string   `json:"url,omitempty"`
	Token   string   `json:"token,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	// Kill, if set, is a URL whose GET kills the oldest of the gateways behind URL.
	Kill string `json:"kill,omitempty"`
}

func (d gatewayDoor) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+d.Token)
	return http.DefaultTransport.RoundTrip(r)
}

// gatewaySights is what a client saw.
type gatewaySights struct {
	Modern, Added                     bool
	Tools                             []string
	Sum, File, Sample, Prompt, Linked string
}

func TestSDKClientsUseRealServersThroughTheGateway(t *testing.T) {
	box := harness.New(t)
	growing := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("grow")})
	growing.Handle("grow", func(*mcptest.Request) *mcptest.Reply {
		growing.SetTools(mcptest.Tools("grow", "added")...)
		return nil
	})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"everything": npmServer(t, "mcp-server-everything").With("interactive", true),
		"files":      npmServer(t, "mcp-server-filesystem", filepath.Dir(box.Write("files/note.txt", "a note"))),
		"context7":   npmServer(t, "context7-mcp"),
		"growing":    harness.HTTP(growing),
	}))
	box.AwaitReady("everything", "files", "context7", "growing")
	balancer := box.Balancer(3)
	killer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { balancer.Replace((*harness.Process).Kill) }))
	defer killer.Close()

	clients := map[string]func(*testing.T, *harness.Box, gatewayDoor) gatewaySights{"typescript": typeScriptSights, "go": goSights}
	for name, look := range clients {
		for _, modern := range []bool{false, true} {
			for transport, door := range map[string]gatewayDoor{
				"http":           {Modern: modern, URL: serve.URL + "/mcp", Token: box.Token()},
				"three gateways": {Modern: modern, URL: balancer.URL + "/mcp", Token: box.Token(), Kill: killer.URL},
				"stdio":          {Modern: modern, Command: harness.Binary(t), Args: []string{"stdio"}},
			} {
				t.Run(fmt.Sprintf("%s, %s, modern=%v", name, transport, modern), func(t *testing.T) {
					box := box.For(t)
					growing.SetTools(mcptest.Tool("grow"))
					box.Must("refresh", "growing")
					before := balancer.Gateways()
					got := look(t, box, door)
					if door.Kill != "" && slices.ContainsFunc(before, func(p *harness.Process) bool { return !p.Exited() }) {
						t.Error("the client outlived fewer than three gateways")
					}

					tools := 0
					for _, status := range box.Status() {
						tools += status.Tools
					}
					if len(got.Tools) != tools-1 || slices.Contains(got.Tools, "growing__added") || !slices.Contains(got.Tools, "context7__resolve-library-id") {
						t.Errorf("the servers had %d tools, and the client listed %v", tools-1, got.Tools)
					}
					if got.Modern != modern || !got.Added || got.File != "a note" || got.Prompt == "" {
						t.Errorf("the client saw %+v", got)
					}
					harness.Contains(t, got.Sum, "42")
					harness.Contains(t, got.Sample, "sampled by the client")
					harness.Contains(t, got.Linked, "toolberth://everything/")
				})
			}
		}
	}
}

func typeScriptSights(t *testing.T, box *harness.Box, door gatewayDoor) (seen gatewaySights) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	argument, _ := json.Marshal(door)
	cmd := exec.CommandContext(ctx, "node", "gateway_client.mjs", string(argument))
	var stderr strings.Builder
	cmd.Env, cmd.Stderr = box.Command().Env, &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &seen)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	return seen
}

func goSights(t *testing.T, box *harness.Box, door gatewayDoor) (seen gatewaySights) {
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	changed := make(chan struct{}, 64)
	client := mcp.NewClient(&mcp.Implementation{Name: "interop", Version: "1"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
		//nolint:staticcheck // servers still ask for sampling
		CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			return &mcp.CreateMessageResult{Role: "assistant", Model: "test", Content: &mcp.TextContent{Text: "sampled by the client"}}, nil
		},
	})
	var transport mcp.Transport = &mcp.CommandTransport{Command: box.Command(door.Args...)}
	if door.URL != "" {
		transport = &mcp.StreamableClientTransport{Endpoint: door.URL, HTTPClient: &http.Client{Transport: door}}
	}
	var options mcp.ClientSessionOptions
	if !door.Modern {
		options.ProtocolVersion = mcptest.LegacyVersion
	}
	session, err := client.Connect(ctx, transport, &options)
	check(err)
	defer session.Close()

	list := func() (names []string) {
		for tool, err := range session.Tools(ctx, nil) {
			check(err)
			names = append(names, tool.Name)
		}
		return names
	}
	call := func(name, arguments string) []mcp.Content {
		result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)})
		check(err)
		return result.Content
	}
	text := func(name, arguments string) string { return call(name, arguments)[0].(*mcp.TextContent).Text }
	kill := func() {
		if door.Kill != "" {
			resp, err := http.Get(door.Kill)
			check(err)
			resp.Body.Close()
		}
	}
	grow := func() {
		call("growing__grow", "{}")
		for !seen.Added {
			select {
			case <-changed:
				seen.Added = slices.Contains(list(), "growing__added")
			case <-ctx.Done():
				t.Fatal("the client was not told of the new tool")
			}
		}
	}
	seen = gatewaySights{Modern: session.InitializeResult().ProtocolVersion == mcptest.ModernVersion, Tools: list()}
	// A modern client's listen stream ends with its gateway, and neither SDK opens another.
	if door.Modern {
		grow()
	}
	kill()
	seen.Sum, seen.File = text("everything__get-sum", `{"a":2,"b":40}`), text("files__read_text_file", `{"path":"note.txt"}`)
	kill()
	seen.Sample = text("everything__trigger-sampling-request", `{"prompt":"hello"}`)
	kill()
	prompt, err := session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "everything__simple-prompt"})
	check(err)
	seen.Prompt = prompt.Messages[0].Content.(*mcp.TextContent).Text
	for _, block := range call("everything__get-resource-links", `{"count":1}`) {
		if link, ok := block.(*mcp.ResourceLink); ok {
			read, err := session.ReadResource(ctx, &mcp.ReadResourceParams{URI: link.URI})
			check(err)
			seen.Linked = read.Contents[0].URI
		}
	}
	if !door.Modern {
		grow()
	}
	return seen
}
