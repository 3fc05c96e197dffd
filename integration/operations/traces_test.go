package operations_test

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

const (
	headerTrace, metaTrace = "11111111111111111111111111111111", "22222222222222222222222222222222"
	callersSpan            = "aaaaaaaaaaaaaaaa"
	// arguments would not survive being decoded and encoded again.
	arguments = `"arguments":{"z":9007199254740993, "a":"hunter2\u0021"}`
)

func traceparent(trace string) string { return "00-" + trace + "-" + callersSpan + "-01" }

// collector is an OTLP collector.
type collector struct {
	*httptest.Server
	mu       sync.Mutex
	received []byte
}

func startCollector(t *testing.T) *collector {
	t.Helper()
	c := new(collector)
	c.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || r.URL.Path != "/v1/traces" {
			t.Errorf("the collector was sent %s: %v", r.URL, err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.received = append(c.received, body...) // messages that are joined read as one
	}))
	t.Cleanup(c.Close)
	return c
}

// ancestry follows the parents of the span in a traceparent. It returns their
// services and names, and last the ID of the first span that the collector lacks.
func (c *collector) ancestry(t *testing.T, traceparent string) (line []string) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	var data tracepb.TracesData
	if err := proto.Unmarshal(c.received, &data); err != nil {
		t.Fatal(err)
	}
	names, parents := map[string]string{}, map[string]string{}
	for _, process := range data.GetResourceSpans() {
		var service string
		for _, attribute := range process.GetResource().GetAttributes() {
			if attribute.GetKey() == "service.name" {
				service = attribute.GetValue().GetStringValue()
			}
		}
		for _, scope := range process.GetScopeSpans() {
			for _, span := range scope.GetSpans() {
				trace := hex.EncodeToString(span.GetTraceId()) + "-"
				id := trace + hex.EncodeToString(span.GetSpanId())
				names[id], parents[id] = service+": "+span.GetName(), trace+hex.EncodeToString(span.GetParentSpanId())
				if span.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR {
					names[id] += " (failed)"
				}
			}
		}
	}
	id := strings.TrimSuffix(strings.TrimPrefix(traceparent, "00-"), "-01")
	for ; names[id] != ""; id = parents[id] {
		line = append(line, names[id])
	}
	return append(line, id)
}

func TestOneTraceSpansGatewayWorkerAndServer(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo", "fail")})
	server.Handle("fail", func(r *mcptest.Request) *mcptest.Reply { return mcptest.Fail(-32050, r.Params) })
	spans := startCollector(t)
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	traced := box.With("OTEL_EXPORTER_OTLP_ENDPOINT=" + spans.URL)
	worker := traced.Worker("--allow-stdio", "--config", box.Config("mcp.json", harness.Servers{"s": harness.Stdio(server)}))
	gateway := traced.Gateway()
	token := box.NewToken("alice")
	awaitTool(t, gateway, token, "s__echo")
	call := func(tool, meta string) *mcptest.Request {
		request(t, gateway, token, "tools/call", `{"name":"s__`+tool+`",`+arguments+meta+`}`,
			"traceparent", traceparent(headerTrace), "tracestate", "from=header")
		return server.Last("tools/call")
	}
	byHeader := call("echo", "")
	byMeta := call("fail", `,"_meta":{"traceparent":"`+traceparent(metaTrace)+`","tracestate":"from=meta","baggage":"k=v"}`)

	own := tracetest.NewSpanRecorder()
	ctx, root := sdk.NewTracerProvider(sdk.WithSpanProcessor(own)).Tracer("agent").Start(t.Context(), "think")
	agentCalls(ctx, t, box)
	byAgent := server.Last("tools/call")
	gateway.Stop() // sends what it has left
	worker.Stop()

	if len(own.Ended()) != 1 || own.Ended()[0].Parent().SpanID() != root.SpanContext().SpanID() {
		t.Fatalf("the agent's own spans are %v, want one under its root", own.Ended())
	}
	for _, c := range []struct {
		seen  *mcptest.Request
		state string
		want  []string
	}{
		{byHeader, "from=header", []string{
			"toolberth-worker: tools/call echo", "toolberth-worker: serve call",
			"toolberth-gateway: bus call", "toolberth-gateway: tools/call echo", headerTrace + "-" + callersSpan,
		}},
		{byMeta, "from=meta", []string{
			"toolberth-worker: tools/call fail (failed)", "toolberth-worker: serve call (failed)",
			"toolberth-gateway: bus call (failed)", "toolberth-gateway: tools/call fail (failed)", metaTrace + "-" + callersSpan,
		}},
		{byAgent, "", []string{
			"toolberth-worker: tools/call echo", "toolberth-worker: serve call",
			root.SpanContext().TraceID().String() + "-" + own.Ended()[0].SpanContext().SpanID().String(),
		}},
	} {
		if diff := cmp.Diff(c.want, spans.ancestry(t, c.seen.Get("_meta.traceparent").Str)); diff != "" {
			t.Errorf("the spans above %s (-want +got):\n%s", c.seen.Params, diff)
		}
		if c.seen.Get("_meta.tracestate").Str != c.state || !strings.Contains(c.seen.Params, arguments) {
			t.Errorf("the server got %s, want the state %q and the arguments as they were sent", c.seen.Params, c.state)
		}
	}
	if byMeta.Get("_meta.baggage").Str != "k=v" {
		t.Errorf("the rest of _meta was lost: %s", byMeta.Params)
	}
	for _, secret := range []string{"hunter2", token} {
		if strings.Contains(string(spans.received), secret) {
			t.Errorf("the spans hold %q", secret)
		}
	}
}

func agentCalls(ctx context.Context, t *testing.T, box *harness.Box) {
	t.Helper()
	call := client.Request{Method: "tools/call", Params: json.RawMessage(`{"name":"echo",` + arguments + `}`)}
	if _, err := box.Client(client.Options{}).Do(ctx, "s", call); err != nil {
		t.Fatal(err)
	}
}

func TestWithTracingOffParamsPassUnchanged(t *testing.T) {
	t.Parallel()
	server := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	box := harness.New(t)
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"s": harness.HTTP(server)}))
	awaitTool(t, serve, box.Token(), "s__echo")
	trace := `"tracestate":"a=b","traceparent":"` + traceparent(metaTrace) + `"`
	for sent, kept := range map[string]string{"": "", `,"_meta":{` + trace + `}`: trace + ","} {
		request(t, serve, box.Token(), "tools/call", `{"name":"s__echo",`+arguments+sent+`}`, "traceparent", traceparent(headerTrace))
		// Every call asks for progress, under its own ID.
		got := server.Last("tools/call")
		if want := `{"name":"echo",` + arguments + `,"_meta":{` + kept + `"progressToken":` + got.ID + `}}`; got.Params != want {
			t.Errorf("the server got %s, want %s", got.Params, want)
		}
	}
}
