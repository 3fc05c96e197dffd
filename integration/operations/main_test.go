// Package operations_test tests what operators rely on: metrics, probes, traces,
// logs, backups and the example deployments.
package operations_test

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const freePort = "127.0.0.1:0"

// fetch makes a request with a token, if one is given, and with pairs of headers.
// With a body it is a POST.
func fetch(t *testing.T, url, token, body string, headers ...string) (status int, answer string) {
	t.Helper()
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Close = true
	req.Header.Set("Content-Type", "application/json")
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := (&http.Client{Timeout: harness.Patience}).Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

// request sends a gateway one legacy request, and returns its answer.
func request(t *testing.T, gateway *harness.Process, token, method, params string, headers ...string) string {
	t.Helper()
	body := fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params)
	_, answer := fetch(t, gateway.URL+"/mcp", token, body, append(headers, "Accept", "application/json, text/event-stream")...)
	return answer
}

// awaitTool waits until a gateway offers a tool.
func awaitTool(t *testing.T, gateway *harness.Process, token, tool string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if list := request(t, gateway, token, "tools/list", "{}"); !strings.Contains(list, strconv.Quote(tool)) {
			return fmt.Errorf("the gateway does not offer %s: %s", tool, list)
		}
		return nil
	})
}

// samples are metrics by their names with labels, as in `toolberth_servers{state="ready"}`.
type samples map[string]float64

// scrape returns a process's metrics, once it knows the token.
func scrape(t *testing.T, p *harness.Process, token string) samples {
	t.Helper()
	var text string
	harness.Eventually(t, func() error {
		var status int
		if status, text = fetch(t, p.URL+"/metrics", token, ""); status != http.StatusOK {
			return fmt.Errorf("/metrics answered %d: %s", status, text)
		}
		return nil
	})
	found := samples{}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		cut := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
		if err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		found[line[:cut]] = value
	}
	return found
}

// awaitMetrics returns a process's metrics once they have the wanted values, whose
// names are given without the prefix.
func awaitMetrics(t *testing.T, p *harness.Process, token string, want samples) (got samples) {
	t.Helper()
	harness.Eventually(t, func() error {
		got = scrape(t, p, token)
		for name, value := range want {
			if found, ok := got["toolberth_"+name]; !ok || found != value {
				return fmt.Errorf("toolberth_%s is %v (present: %t), want %v", name, found, ok, value)
			}
		}
		return nil
	})
	return got
}

func awaitStatus(t *testing.T, url string, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, text := fetch(t, url, "", ""); got != want {
			return fmt.Errorf("%s answered %d, want %d: %s", url, got, want, text)
		}
		return nil
	})
}
