//go:build bench && unix

package bench_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

const modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"` + mcptest.ModernVersion + `",` +
	`"io.modelcontextprotocol/clientInfo":{"name":"bench","version":"1"},"io.modelcontextprotocol/clientCapabilities":{}}`

// agent is one MCP client, with a session and a socket of its own, that makes one
// request at a time. The same one calls every contender.
type agent struct {
	url       string
	modern    bool
	header    http.Header
	transport *http.Transport
	// stream is set on the legacy SSE transport, where answers come on it.
	stream *bufio.Reader
	closer io.Closer

	lastID  int
	request []byte
	answer  bytes.Buffer
}

func newAgent(url, token string, era mcptest.Era) *agent {
	a := &agent{
		url: url, modern: era == mcptest.Modern, transport: &http.Transport{DisableCompression: true},
		header: http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}},
	}
	if token != "" {
		a.header.Set("Authorization", "Bearer "+token)
	}
	if a.modern {
		a.header.Set("Mcp-Protocol-Version", mcptest.ModernVersion)
	}
	return a
}

func (a *agent) close() {
	if a.closer != nil {
		_ = a.closer.Close()
	}
	a.transport.CloseIdleConnections()
}

// handshake opens a legacy session, over streamable HTTP or failing that over SSE.
func (a *agent) handshake() error {
	if a.modern {
		return nil
	}
	const hello = `"protocolVersion":"` + mcptest.LegacyVersion + `","capabilities":{},"clientInfo":{"name":"bench","version":"1"}`
	result, _, err := a.ask("initialize", "", hello)
	if err != nil {
		if noStream := a.openStream(); noStream != nil {
			return errors.Join(err, noStream)
		}
		if result, _, err = a.ask("initialize", "", hello); err != nil {
			return err
		}
	}
	a.header.Set("Mcp-Protocol-Version", strings.Clone(result.Get("protocolVersion").Str))
	return a.post([]byte(`{"jsonrpc":"2.0","method":"notifications/initialized"}`))
}

func (a *agent) openStream() error {
	req := must(http.NewRequest(http.MethodGet, a.url, nil))
	req.Header = a.header
	resp, err := a.transport.RoundTrip(req) //nolint:bodyclose // close does
	if err != nil {
		return err
	}
	if a.closer = resp.Body; resp.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", a.url, resp.Status)
	}
	a.stream = bufio.NewReaderSize(resp.Body, 64<<10)
	path, err := a.nextData()
	if err != nil {
		return err
	}
	endpoint, err := req.URL.Parse(string(path))
	if err == nil {
		a.url = endpoint.String()
	}
	return err
}

// nextData returns the next data line of the stream.
func (a *agent) nextData() ([]byte, error) {
	for {
		a.answer.Reset()
		for more := true; more; {
			piece, isPrefix, err := a.stream.ReadLine()
			if err != nil {
				return nil, err
			}
			a.answer.Write(piece)
			more = isPrefix
		}
		if data, ok := bytes.CutPrefix(a.answer.Bytes(), []byte("data: ")); ok {
			return data, nil
		}
	}
}

// post leaves the response's body in a.answer.
func (a *agent) post(body []byte) error {
	req := must(http.NewRequest(http.MethodPost, a.url, bytes.NewReader(body)))
	req.Header = a.header
	resp, err := a.transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	a.answer.Reset()
	if _, err := a.answer.ReadFrom(resp.Body); err != nil {
		return err
	}
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("POST %s: %s: %.200s", a.url, resp.Status, a.answer.Bytes())
	}
	if session := resp.Header["Mcp-Session-Id"]; session != nil {
		a.header["Mcp-Session-Id"] = session
	}
	return nil
}

// ask returns a request's result, which is good until the next, and the time to
// its last byte. Reading the JSON is not in that time.
func (a *agent) ask(method, name, members string) (result gjson.Result, took time.Duration, err error) {
	a.lastID++
	id := strconv.Itoa(a.lastID)
	if a.modern {
		members = strings.TrimPrefix(members+","+modernMeta, ",")
		a.header["Mcp-Method"], a.header["Mcp-Name"] = []string{method}, strings.Fields(name)
	}
	a.request = a.request[:0]
	for _, part := range []string{`{"jsonrpc":"2.0","id":`, id, `,"method":"`, method, `","params":{`, members, `}}`} {
		a.request = append(a.request, part...)
	}
	began := time.Now()
	if err := a.post(a.request); err != nil {
		return result, 0, err
	}
	for data := a.answer.Bytes(); ; {
		if a.stream != nil {
			if data, err = a.nextData(); err != nil {
				return result, 0, err
			}
		}
		took = time.Since(began)
		if bytes.HasPrefix(data, []byte("event:")) || bytes.HasPrefix(data, []byte("data:")) {
			data = data[bytes.LastIndex(data, []byte("\ndata:"))+1:][len("data:"):] // the last event is the answer
		}
		message := rawjson.View(data)
		if result = message.Get("result"); result.Exists() && message.Get("id").Raw == id {
			return result, took, nil
		}
		if a.stream == nil || !message.Get("method").Exists() {
			return result, 0, fmt.Errorf("%s with ID %s got %.300s", method, id, data)
		}
	}
}

// tool returns the name under which a contender offers one of the server's tools.
func (a *agent) tool(own string) (string, error) {
	list, _, err := a.ask("tools/list", "", "")
	if err != nil {
		return "", err
	}
	for _, name := range list.Get("tools.#.name").Array() {
		if strings.HasSuffix(name.Str, own) {
			return strings.Clone(name.Str), nil
		}
	}
	return "", fmt.Errorf("%s lists no tool that ends in %q", a.url, own)
}

// echo makes a small call, which must bring back what only this call sent.
func (a *agent) echo(tool, sender string) (time.Duration, error) {
	arguments := `{"query":"call ` + strconv.Itoa(a.lastID) + ` of ` + sender + `"}`
	result, took, err := a.ask("tools/call", tool, `"name":"`+tool+`","arguments":`+arguments)
	if err == nil && result.Get("content.0.text").Str != arguments {
		err = fmt.Errorf("%s came back as %.300s", arguments, result.Raw)
	}
	return took, err
}

// big fetches the 10 MB result, and checks every byte of its text.
func (a *agent) big(tool string) (time.Duration, error) {
	result, took, err := a.ask("tools/call", tool, `"name":"`+tool+`","arguments":{}`)
	if err == nil && result.Get("content.0.text").Raw != bigText() {
		err = fmt.Errorf("the large result came back as %d bytes: %.300s", len(result.Raw), result.Raw)
	}
	return took, err
}
