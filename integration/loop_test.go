package integration_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func gatewayEntry(endpoint, token string) harness.Entry {
	return harness.Entry{"type": "http", "url": endpoint, "headers": map[string]string{"Authorization": "Bearer " + token}}
}

func inLoop(s harness.Status) bool {
	return s.State == events.Invalid && s.Cause == events.CauseLoop && !s.Listed && s.Tools == 0
}

// relay passes MCP on to a gateway, without its header and with the words struck from its answers.
func relay(t *testing.T, gateway string, struck ...string) string {
	t.Helper()
	target, err := url.Parse(gateway)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
		ModifyResponse: func(r *http.Response) error {
			r.Header.Del("Toolberth-Fleet")
			if !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
				return nil
			}
			defer r.Body.Close()
			body, err := io.ReadAll(r.Body)
			for _, word := range struck {
				body = bytes.ReplaceAll(body, []byte(word), bytes.Repeat([]byte("x"), len(word)))
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			return err
		},
	})
	t.Cleanup(func() {
		server.CloseClientConnections()
		_ = server.Config.Close()
	})
	return server.URL
}

func TestAFleetRefusesItselfHoweverItIsReached(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": harness.HTTP(up)}), "--allow-network", "127.0.0.0/8")
	token, relayed := box.Token(), relay(t, serve.URL)
	servers := harness.Servers{
		"snippet":   gatewayEntry(serve.URL+"/mcp", token),
		"no-token":  gatewayEntry(serve.URL+"/mcp", "TOKEN"),
		"host":      gatewayEntry(serve.URL+"/mcp", token).With("headers", map[string]string{"Host": "other.example"}),
		"relayed":   gatewayEntry(relayed+"/mcp", token),
		"legacy":    gatewayEntry(relayed+"/mcp", token).With("protocolVersion", mcptest.LegacyVersion),
		"no-meta":   gatewayEntry(relay(t, serve.URL, `_meta`)+"/mcp", token),
		"no-shake":  gatewayEntry(relay(t, serve.URL, "experimental")+"/mcp", token),
		"one":       gatewayEntry(relayed+"/mcp/up", token),
		"search":    gatewayEntry(relayed+"/mcp?mode=search", token),
		"tenant":    gatewayEntry(relayed+"/mcp", box.NewToken("ann", "--tenant", "acme")),
		"gateway":   gatewayEntry(relay(t, box.Gateway().URL)+"/mcp", token),
		"stdio":     {"command": harness.Binary(t), "args": []string{"stdio", "--data", box.Data}},
		"corrected": gatewayEntry(serve.URL+"/mcp", token),
	}
	looping := len(servers)
	servers["up"] = harness.HTTP(up)
	box.Config("mcp.json", servers)
	all := box.AwaitAll(func(all map[string]harness.Status) bool {
		n := 0
		for _, s := range all {
			if inLoop(s) {
				n++
			}
		}
		return n == looping && all["up"].Ready()
	})
	harness.Contains(t, all["stdio"].Error, "is this toolberth itself", "remove or disable this entry")
	box.Expect(0, harness.Args("status snippet"), "cannot be its own upstream")
	if tools := box.Must("tools", "--json"); strings.Count(tools, `"server"`) != 1 {
		t.Errorf("the tools are %s", tools)
	}

	ensure, _ := json.Marshal(map[string]any{"url": relayed + "/mcp", "headers": map[string]string{"Authorization": "Bearer " + token}})
	reply, err := box.Connect().Request("toolberth.api.default.ensure", ensure, harness.Patience)
	if err != nil {
		t.Fatal(err)
	}
	harness.Contains(t, string(reply.Data), "is invalid", "is this toolberth itself")

	box.Config("mcp.json", harness.Servers{"corrected": harness.HTTP(up)})
	box.AwaitReady("corrected")
}

func TestALoopOfTwoFleetsIsCutAndHeals(t *testing.T) {
	t.Parallel()
	up := harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))
	a, b := harness.New(t), harness.New(t)
	urlA := a.Serve("--config", a.Config("mcp.json", harness.Servers{"up": up})).URL
	urlB := b.Serve("--config", b.Config("mcp.json", harness.Servers{"up": up})).URL
	toA, toB := gatewayEntry(urlA+"/mcp", a.Token()), gatewayEntry(urlB+"/mcp", b.Token())

	a.Config("mcp.json", harness.Servers{"up": up, "b": toB})
	a.Await("b", func(s harness.Status) bool { return s.Ready() && s.Tools == 1 })
	b.Config("mcp.json", harness.Servers{"up": up, "a": toA})
	harness.Contains(t, b.Await("a", inLoop).Error, "another toolberth that has this one among its servers")
	a.Must("call", "b", "up__echo")

	a.Config("mcp.json", harness.Servers{"up": up})
	b.Await("a", func(s harness.Status) bool { return s.Ready() && s.Tools == 1 })

	// At the same moment, and in search mode, where no list of tools ever changes.
	a.Config("mcp.json", harness.Servers{"b2": toB.With("url", urlB+"/mcp?mode=search")})
	b.Config("mcp.json", harness.Servers{"a2": toA.With("url", urlA+"/mcp?mode=search")})
	harness.Eventually(t, func() error {
		x, y := a.Status()["b2"], b.Status()["a2"]
		if inLoop(x) && y.Ready() || inLoop(y) && x.Ready() {
			return nil
		}
		return fmt.Errorf("the servers are %s and %s", x.State, y.State)
	})
}

func TestALoopThatNamesNoFleetIsCutByItsToolNames(t *testing.T) {
	t.Parallel()
	box, up := harness.New(t), harness.HTTP(mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}))
	serve := box.Serve("--config", box.Config("mcp.json", harness.Servers{"up": up}))
	box.Config("mcp.json", harness.Servers{"up": up, "old": gatewayEntry(relay(t, serve.URL, "toolberth/fleets")+"/mcp", box.Token())})
	harness.Contains(t, box.Await("old", inLoop).Error, "under ever longer names")
}

func TestStdioDoesNotRunTheFileThatStartedIt(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("the wrappers need a shell")
	}
	box, up := harness.New(t), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	file, link := filepath.Join(box.Home, "mcp.json"), filepath.Join(box.Home, "link.json")
	if err := os.Symlink(file, link); err != nil {
		t.Fatal(err)
	}
	// A wrapper gives up after 60 starts in all, so that a fault here cannot fill the machine.
	wrapped := func(command, config string) harness.Entry {
		script := box.Write(fmt.Sprintf("%x.sh", command), "echo >>starts; [ $(wc -l <starts) -le 60 ] || exit 1\n"+command+` "$@"`)
		return harness.Entry{"command": "sh", "args": []string{script, harness.Binary(t), "stdio", "--config", config}, "cwd": box.Home}
	}
	other := box.Config("other.json", harness.Servers{"up": harness.HTTP(up)})
	box.Serve("--config", box.Config("mcp.json", harness.Servers{
		"s":       harness.Stdio(up),
		"cleared": wrapped("exec env -i", link),
		"legacy":  wrapped("exec env -i", file).With("protocolVersion", mcptest.LegacyVersion),
		// This one's handshake has no lineage, like that of a bridge.
		"bridged": wrapped(`{ echo; cat; } |`, file),
		"chain":   wrapped("exec", other),
	}))
	all := box.AwaitAll(func(all map[string]harness.Status) bool {
		return inLoop(all["cleared"]) && inLoop(all["legacy"]) && inLoop(all["bridged"]) && all["s"].Ready() && all["chain"].Tools == 1
	})
	harness.Contains(t, all["cleared"].Error, "starts toolberth on that same file", "remove or disable this entry")
	if children := up.Counts().Children; children != 1 {
		t.Errorf("the file's other server was started %d times", children)
	}
}
