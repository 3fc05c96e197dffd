package mcptest_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func call(t *testing.T, session *mcp.ClientSession, tool, arguments string) string {
	t.Helper()
	params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{"progressToken": "p"}}
	result, err := session.CallTool(t.Context(), params)
	if err != nil {
		t.Fatalf("calling %s: %v", tool, err)
	}
	equal(t, tool+" isError", result.IsError, tool == "error")
	return result.Content[0].(*mcp.TextContent).Text
}

func TestTheSDKReadsEveryList(t *testing.T) {
	everyWay(t, func(t *testing.T, s *mcptest.Server, e events.Endpoint) {
		s.SetPageSize(5)
		s.SetInstructions("be kind")
		s.SetListMeta(`{"k":"v"}`)
		s.SetTTL(7)
		s.SetPrompts(mcptest.Prompt("p"))
		s.SetResources(mcptest.Resource("file:///a"))
		s.SetTemplates(mcptest.Template("file:///{x}"))
		session, ctx := connect(t, e, nil), t.Context()

		hello := session.InitializeResult()
		equal(t, "modern", hello.ProtocolVersion == mcptest.ModernVersion, strings.Contains(t.Name(), "modern"))
		equal(t, "instructions", hello.Instructions, "be kind")
		equal(t, "name", hello.ServerInfo.Name, "mcptest")
		tools := 0
		for _, err := range session.Tools(ctx, nil) {
			tools += must(1, err)
		}
		equal(t, "tools", tools, len(mcptest.Builtins()))
		equal(t, "pages", s.Requests("tools/list"), 3)
		equal(t, "listings", s.Counts().Listings, 1)
		equal(t, "connections", s.Counts().Connections, 1)

		prompts := must(session.ListPrompts(ctx, nil))
		equal(t, "prompt", prompts.Prompts[0].Name, "p")
		equal(t, "_meta", prompts.Meta["k"], "v")
		equal(t, "ttlMs", prompts.TTLMs, 7)
		equal(t, "resource", must(session.ListResources(ctx, nil)).Resources[0].URI, "file:///a")
		equal(t, "template", must(session.ListResourceTemplates(ctx, nil)).ResourceTemplates[0].URITemplate, "file:///{x}")
		equal(t, "contents", must(session.ReadResource(ctx, &mcp.ReadResourceParams{URI: "file:///a"})).Contents[0].Text, "mcptest:file:///a")
		prompt := must(session.GetPrompt(ctx, &mcp.GetPromptParams{Name: "p", Arguments: map[string]string{"a": "b"}}))
		equal(t, "prompt text", prompt.Messages[0].Content.(*mcp.TextContent).Text, `{"a":"b"}`)
		completed := must(session.Complete(ctx, &mcp.CompleteParams{
			Ref: &mcp.CompleteReference{Type: "ref/prompt", Name: "p"}, Argument: mcp.CompleteParamsArgument{Name: "a", Value: "x"},
		}))
		equal(t, "completion", completed.Completion.Values[0], "x1")

		_ = session.Close()
		s.Wait(t, func(c mcptest.Counts) bool { return c.Sessions == 0 && c.Streams == 0 })
	})
}

func TestTheSDKCallsEveryTool(t *testing.T) {
	everyWay(t, func(t *testing.T, s *mcptest.Server, e events.Endpoint) {
		progress, logs := make(chan float64, 2), make(chan any, 1)
		//nolint:staticcheck // logging and sampling are deprecated, but servers still use them
		session := connect(t, e, &mcp.ClientOptions{
			ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.Progress },
			LoggingMessageHandler:       func(_ context.Context, r *mcp.LoggingMessageRequest) { logs <- r.Params.Data },
			ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
				return &mcp.ElicitResult{Action: "decline"}, nil
			},
			CreateMessageHandler: func(context.Context, *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
				return &mcp.CreateMessageResult{Role: "assistant", Model: "m", Content: &mcp.TextContent{Text: "sampled"}}, nil
			},
		})
		const exact = `{"z":9007199254740993,"id":"one"}`
		equal(t, "echo", call(t, session, "echo", exact), exact)
		equal(t, "executions by id", s.ExecutionsOf("one"), 1)
		equal(t, "_meta seen", s.Last("tools/call").Get("_meta.progressToken").Str, "p")
		equal(t, "big", len(call(t, session, "big", `{"bytes":100000}`)), 100000)
		equal(t, "counter", call(t, session, "counter", "{}")+call(t, session, "counter", "{}"), "12")
		equal(t, "sleep", call(t, session, "sleep", `{"ms":1}`), `{"ms":1}`)
		equal(t, "error", call(t, session, "error", "{}"), "the tool failed")
		call(t, session, "progress", `{"steps":2}`)
		equal(t, "progress", <-progress+<-progress, 3)
		call(t, session, "log", `{"message":"hi"}`)
		equal(t, "log", <-logs, "hi")
		for tool, want := range map[string]string{"elicit": "decline", "sample": "sampled", "roots": "roots"} {
			equal(t, tool+" answered", strings.Contains(call(t, session, tool, "{}"), want), true)
			equal(t, tool+" executions", s.Executions(tool), 1)
		}
		s.Handle("echo", func(*mcptest.Request) *mcptest.Reply { return mcptest.Text("mine") })
		equal(t, "handled", call(t, session, "echo", "{}"), "mine")
		for tool, code := range map[string]int64{"fail": -32050, "unlisted": -32602} {
			_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool})
			if wire, ok := errors.AsType[*jsonrpc.Error](err); !ok || wire.Code != code {
				t.Errorf("calling %s: %v, want code %d", tool, err, code)
			}
		}
		if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "cut"}); err == nil {
			t.Error("a cut call succeeded")
		}
		equal(t, "cut executions", s.Executions("cut"), 1)
	})
}

func TestBlockedCallsAreCancelledOrReleased(t *testing.T) {
	everyWay(t, func(t *testing.T, s *mcptest.Server, e events.Endpoint) {
		session, done := connect(t, e, nil), make(chan error)
		impatient, cancel := context.WithCancel(t.Context())
		for _, ctx := range []context.Context{impatient, t.Context()} {
			go func() {
				_, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "block"})
				done <- err
			}()
		}
		s.Wait(t, func(c mcptest.Counts) bool { return c.Running == 2 })
		cancel()
		equal(t, "cancelled", errors.Is(<-done, context.Canceled), true)
		s.Wait(t, func(c mcptest.Counts) bool { return c.Cancellations == 1 && c.Running == 1 })
		s.Unblock()
		equal(t, "released", <-done, nil)
		equal(t, "peak", s.Counts().Peak, 2)
	})
}

func TestTheSDKHearsOfChanges(t *testing.T) {
	everyWay(t, func(t *testing.T, s *mcptest.Server, e events.Endpoint) {
		heard := make(chan string, 8)
		session := connect(t, e, &mcp.ClientOptions{
			ToolListChangedHandler:   func(context.Context, *mcp.ToolListChangedRequest) { heard <- "tools" },
			PromptListChangedHandler: func(context.Context, *mcp.PromptListChangedRequest) { heard <- "prompts" },
			ResourceUpdatedHandler:   func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { heard <- r.Params.URI },
		})
		s.Wait(t, func(c mcptest.Counts) bool { return c.Streams == 1 })
		s.SetQuiet(true)
		s.SetPrompts(mcptest.Prompt("unannounced"))
		s.SetQuiet(false)
		s.SetTools()
		equal(t, "first heard", <-heard, "tools")

		equal(t, "subscribing", session.Subscribe(t.Context(), &mcp.SubscribeParams{URI: "file:///a"}), nil)
		s.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 1 })
		s.NotifyUpdated("file:///other")
		s.NotifyUpdated("file:///a")
		equal(t, "next heard", <-heard, "file:///a")
		_ = session.Close()
		s.Wait(t, func(c mcptest.Counts) bool { return c.Subscriptions == 0 })
	})
}
