//go:build clients && linux

package clients_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"
)

// call is a tool call that the model makes, by the client's own name for the tool.
type call struct{ name, arguments string }

// model is a mock of a model's API. It makes the calls of its script, one a turn, and then ends.
type model struct {
	url    string
	script []call

	mu      sync.Mutex
	offered []string // the tools of the first turn
	results []string
}

// api is how one provider's API is read and answered.
type api struct {
	// read returns the tools that a request offers, and the results that it has so far.
	read func(request gjson.Result) (tools, results []string)
	// answer returns the events of a turn that makes a call, or with nil ends the conversation.
	answer func(id string, c *call) []string
}

func startModel(t *testing.T, provider api, script []call) *model {
	m := &model{script: script}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Method != http.MethodPost || strings.Contains(strings.ToLower(r.URL.Path), "count") {
			http.NotFound(w, r)
			return
		}
		tools, results := provider.read(gjson.ParseBytes(body))
		w.Header().Set("Content-Type", "text/event-stream")
		for _, event := range provider.answer(fmt.Sprint("call_", len(results)), m.next(tools, results)) {
			if kind := gjson.Get(event, "type"); kind.Exists() {
				fmt.Fprintf(w, "event: %s\n", kind)
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}

func (m *model) next(tools, results []string) *call {
	if len(tools) == 0 {
		return nil // a side request, such as for a title
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.offered == nil {
		m.offered = slices.Sorted(slices.Values(tools))
	}
	m.results = results
	if len(results) >= len(m.script) {
		return nil
	}
	return &m.script[len(results)]
}

func texts(list gjson.Result) (all []string) {
	for _, item := range list.Array() {
		all = append(all, item.String())
	}
	return all
}

var anthropic = api{
	read: func(request gjson.Result) (tools, results []string) {
		return texts(request.Get("tools.#.name")), texts(request.Get(`messages.#.content.#(type=="tool_result")#.content|@flatten`))
	},
	answer: func(id string, c *call) []string {
		block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"done"}`, "end_turn"
		if c != nil {
			block = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, c.name)
			delta, stop = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%q}`, c.arguments), "tool_use"
		}
		return []string{
			fmt.Sprintf(`{"type":"message_start","message":{"id":"msg_%s","type":"message","role":"assistant","model":"mock","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`, id),
			`{"type":"content_block_start","index":0,"content_block":` + block + `}`,
			`{"type":"content_block_delta","index":0,"delta":` + delta + `}`,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"` + stop + `"},"usage":{"output_tokens":1}}`,
			`{"type":"message_stop"}`,
		}
	},
}

// openAI is the Responses API. A tool in a namespace is named here as "namespace.tool".
var openAI = api{
	read: func(request gjson.Result) (tools, results []string) {
		for _, tool := range request.Get("tools").Array() {
			tools = append(tools, tool.Get("name").String())
			for _, inner := range texts(tool.Get("tools.#.name")) {
				tools = append(tools, tool.Get("name").String()+"."+inner)
			}
		}
		return tools, texts(request.Get(`input.#(type=="function_call_output")#.output`))
	},
	answer: func(id string, c *call) []string {
		item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}`
		if c != nil {
			namespace, name, _ := strings.Cut(c.name, ".")
			item = fmt.Sprintf(`{"type":"function_call","call_id":%q,"namespace":%q,"name":%q,"arguments":%q}`, id, namespace, name, c.arguments)
		}
		return []string{
			`{"type":"response.created","response":{"id":"r"}}`,
			`{"type":"response.output_item.done","item":` + item + `}`,
			`{"type":"response.completed","response":{"id":"r"}}`,
		}
	},
}

var google = api{
	read: func(request gjson.Result) (tools, results []string) {
		return texts(request.Get("tools.#.functionDeclarations.#.name|@flatten")), texts(request.Get("contents.#.parts.#.functionResponse.response|@flatten"))
	},
	answer: func(_ string, c *call) []string {
		part := `{"text":"done"}`
		if c != nil {
			part = fmt.Sprintf(`{"functionCall":{"name":%q,"args":%s}}`, c.name, c.arguments)
		}
		return []string{`{"candidates":[{"content":{"role":"model","parts":[` + part + `]},"finishReason":"STOP"}]}`}
	},
}
