//go:build bench && unix

package bench_test

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func init() { roles["Baseline"] = func() any { return new(BaselineService) } }

// BaselineService is an HTTP server that toolberth is measured against, or in
// front of. Each method starts one, and gives its URL.
type BaselineService struct{}

func startBaseline(tb testing.TB, method string, argument any) (address string, process pid) {
	tb.Helper()
	r := startRole(tb, "Baseline")
	r.call(method, argument, &address)
	return address, r.pid
}

// Tools is the server that is called. Its work is in every contender's figure, and
// would bring them all closer, so it does as little as it can.
func (BaselineService) Tools(o mcptest.Options, address *string) error {
	return serveLoopback(address, toolsHandler(o))
}

func toolsHandler(o mcptest.Options) http.Handler {
	o.Tools = toolsOf(0, 10, 0)
	s := mcptest.New(o)
	big := sync.OnceValue(func() *mcptest.Reply {
		end := "}"
		if o.Era == mcptest.Modern {
			end = `,"resultType":"complete"}`
		}
		return mcptest.Result(`{"content":[{"type":"text","text":` + bigText() + `}]` + end)
	})
	s.Handle("big", func(*mcptest.Request) *mcptest.Reply { return big() })
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A body that can write itself spares the server a buffer of 32 KiB.
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.ServeHTTP(w, r)
	})
}

// bigText is a JSON string of 10 MB, with the escapes of a source file.
var bigText = sync.OnceValue(func() string {
	const line = `\tif row := table[key]; row != nil { return fmt.Errorf(\"key %q is taken\", key) }\n`
	return `"` + strings.Repeat(line, 10_000_000/len(line)+1) + `"`
})

// Proxy is the standard library's reverse proxy at its best: it reads no JSON,
// checks nothing, reuses its buffers and never has to dial again.
func (BaselineService) Proxy(target string, address *string) error {
	to, err := url.Parse(target)
	if err != nil {
		return err
	}
	proxy := &httputil.ReverseProxy{
		Rewrite:    func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = to.Scheme, to.Host, "" },
		Transport:  &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true},
		BufferPool: new(bufferPool),
	}
	return serveLoopback(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Or a quick answer closes the request's body under the transport, which then cuts the answer.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	}))
}

type bufferPool struct{ pool sync.Pool }

type buffer = [32 << 10]byte

func (p *bufferPool) Put(b []byte) { p.pool.Put((*buffer)(b)) }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*buffer); ok {
		return b[:]
	}
	return new(buffer)[:]
}

// Memory answers every request with the same bytes.
func (BaselineService) Memory(body []byte, address *string) error {
	return serveLoopback(address, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.Write(body)
	}))
}

// serveLoopback serves until the process ends.
func serveLoopback(address *string, h http.Handler) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	*address = "http://" + listener.Addr().String() + "/mcp"
	go func() { _ = http.Serve(listener, h) }()
	return nil
}
