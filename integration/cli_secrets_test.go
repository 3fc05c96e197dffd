package integration_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestF4NoSecretIsReadableAnywhere(t *testing.T) {
	t.Parallel()
	const marker = "Zq81xXv02LmPa7"
	secret := func(kind string) string { return "sk-" + kind + "-" + marker }
	box := harness.New(t).With("FROM_VARIABLE="+secret("variable"), "WORKERS_OWN="+secret("inherited"))
	web, local := mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")}), mcptest.Start(t, mcptest.Options{Tools: mcptest.Tools("echo")})
	web.RequireAuth("Bearer " + secret("header"))
	child := local.Endpoint(events.Stdio)
	child.Env["API_KEY"], child.Env["OTHER"] = secret("env"), "${FROM_VARIABLE}"
	config := box.Config("mcp.json", harness.Servers{
		"web":     {"url": web.URL() + "?key=" + secret("query"), "headers": map[string]string{"Authorization": "Bearer " + secret("header")}},
		"login":   {"url": strings.Replace(web.URL(), "://", "://user:"+secret("userinfo")+"@", 1) + "/" + secret("path")},
		"local":   {"command": child.Command, "args": append(child.Args, "--token="+secret("arg")), "env": child.Env},
		"missing": {"command": filepath.Join(box.Home, "no-such-server"), "args": []string{"--token", secret("arg")}},
		"invalid": {"url": "ftp://127.0.0.1/?key=" + secret("query")},
	})
	serve := box.Serve("--config", config, "--log-level", "debug")
	natsURL, key := box.Fleet()
	var mu sync.Mutex
	var wire strings.Builder
	nc := box.Connect()
	if _, err := nc.Subscribe(">", func(m *nats.Msg) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(&wire, m.Subject, m.Header, string(m.Data))
	}); err != nil {
		t.Fatal(err)
	}
	watch := box.Start("watch", "--json")
	box.AwaitReady("web", "local")
	watch.AwaitStdout(`"server":"web"`)

	// The servers now repeat their secrets wherever they can.
	if env := strings.Join(local.Child(t, 0).Env, " "); !strings.Contains(env, secret("variable")) || strings.Contains(env, secret("inherited")) {
		t.Errorf("the child's environment is %s", env)
	}
	leak := "leak: " + secret("env") + " " + secret("variable") + " " + secret("arg")
	local.Intercept("", func(r *mcptest.Request) *mcptest.Reply {
		if r.Child.Stderr(leak + "\n"); r.Method == "tools/list" {
			return mcptest.Fail(-32603, leak)
		}
		return nil
	})
	web.Answer("tools/list", mcptest.Fail(-32603, "leak: "+secret("header")+" "+secret("query")))

	places := map[string]string{}
	for _, line := range []string{
		"refresh --all", "reconnect web", "status", "status --json", "status local", "status web --json", "status login", "status missing",
		"tools", "call login echo --timeout 200ms", "history web --json", "audit --no-follow --json", "check mcp.json", "check mcp.json --json", "apply mcp.json",
	} {
		r := box.Run(harness.Args(line)...)
		places[line] = r.Stdout + r.Stderr
	}
	watch.AwaitStdout(`"type":"evicted"`, "leak:")
	harness.Eventually(t, func() error {
		if places["the stderr tail"] = box.Must("status", "local"); !strings.Contains(places["the stderr tail"], "| leak:") {
			return errors.New("status does not show the child's stderr")
		}
		return nil
	})
	scrape, err := http.NewRequestWithContext(t.Context(), http.MethodGet, serve.URL+"/metrics", nil)
	if err != nil {
		t.Fatal(err)
	}
	scrape.Header.Set("Authorization", "Bearer "+box.Token())
	resp, err := http.DefaultClient.Do(scrape)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	metrics, err := io.ReadAll(resp.Body)
	if places["the metrics"] = string(metrics); err != nil || !strings.Contains(places["the metrics"], "toolberth_evictions_total") {
		t.Errorf("/metrics answered %s (%v)", metrics, err)
	}
	serve.Stop()
	mu.Lock()
	places["the log"], places["the events"], places["the bus"] = serve.Log()+serve.Stdout(), watch.Stdout(), wire.String()
	mu.Unlock()
	login, err := url.Parse(natsURL)
	if err != nil {
		t.Fatal(err)
	}
	password, _ := login.User.Password()
	for place, text := range places {
		if strings.Contains(text, key) || strings.Contains(text, password) {
			t.Errorf("%s has the fleet key or the NATS password", place)
		}
	}

	var store strings.Builder
	if err := filepath.WalkDir(box.Data, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		store.Write(data)
		return err
	}); err != nil {
		t.Fatal(err)
	}
	places["the data folder"] = store.String()
	for _, place := range []string{"the data folder", "the log", "the bus"} {
		if !strings.Contains(places[place], "leak:") {
			t.Errorf("the servers' errors are not in %s, so their secrets' absence shows nothing", place)
		}
	}
	// JSON has bytes in base64, where a text has one of three forms, by its offset.
	forms := []string{marker}
	for i := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(marker[i:i+12])))
	}
	for place, text := range places {
		for _, form := range forms {
			if at := strings.Index(text, form); at >= 0 {
				t.Errorf("%s has a secret: %q", place, text[max(0, at-80):at+len(form)])
			}
		}
	}
}
