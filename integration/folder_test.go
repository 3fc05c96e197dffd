package integration_test

import (
	"archive/zip"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

var release = flag.Bool("release", false, "add what is new to testdata/released, and store a data folder if its format has none")

const (
	// storedURL names no host: the test's own server is the proxy that answers for it.
	storedURL      = "http://stored.invalid/mcp"
	rewrittenTool  = `{"name":"echo","description":"Rewritten.","inputSchema":{"type":"object"}}`
	storedTokenKey = "test-token" // beside the folder's own files
)

// storedServers returns a box whose stored servers all lead to one scripted server.
func storedServers(t *testing.T) (*harness.Box, *mcptest.Server) {
	up := mcptest.Start(t, mcptest.Options{})
	up.RequireAuth("Bearer of-the-header", "Bearer of-the-grant", "Bearer of-the-caller")
	up.SetTools(mcptest.Tools("echo", "first")...)
	proxy := "http://" + strings.Split(up.URL(), "/")[2]
	up.SetToolsFor("Bearer of-the-caller", mcptest.Tool("own"))
	return harness.New(t).With("HTTP_PROXY=" + proxy), up
}

func TestADataFolderOfEveryFormatOpensWhole(t *testing.T) {
	t.Parallel()
	for format := 1; format <= events.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) {
			path := filepath.Join("testdata", "released", fmt.Sprintf("data-format-%d.zip", format))
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && *release {
				storeFolder(t, path)
			}
			archive, err := zip.OpenReader(path)
			if err != nil {
				t.Fatal(err)
			}
			defer archive.Close()
			box, up := storedServers(t)
			if err := os.CopyFS(box.Data, archive); err != nil {
				t.Fatal(err)
			}
			checkFolder(t, box, up)
		})
	}
}

func checkFolder(t *testing.T, box *harness.Box, up *mcptest.Server) {
	token, err := os.ReadFile(filepath.Join(box.Data, storedTokenKey))
	if err != nil {
		t.Fatal(err)
	}
	up.SetTools(rewrittenTool, mcptest.Tool("second"))
	gate := up.Hold("")
	box.Serve()

	// No server has answered, so all of this comes from the folder.
	status := box.Status()
	if s := status["Plain one"]; len(status) != 5 || s.Revision != 2 || s.Tools != 2 || !s.Stale || status["off"].State != events.Disabled {
		t.Fatalf("status = %+v", status)
	}
	harness.Contains(t, box.Must("tools", "Plain one"), "Rewritten.", "second")
	harness.Contains(t, box.Must("diff", "Plain one", "1", "2"), "first", "second")
	harness.Contains(t, box.Must("diff", "held"), "Rewritten.")
	harness.Contains(t, box.Must("token", "list"), "reader")

	// Headers, the grant, the caller's credential, its token and the approval all still open.
	gate.Release()
	if ready := box.AwaitReady("Plain one", "held", "granted"); ready["Plain one"].Revision != 2 || ready["held"].Tools != 0 {
		t.Fatalf("status = %+v", ready)
	}
	box.Must("call", "granted", "second")
	if up.CountsFor("Bearer of-the-grant").Executions != 1 {
		t.Fatalf("the grant was not used: %+v", up.Counts())
	}
	box.Must("call", "personal", "own", "--token", string(token))
	box.Must("approve", "held")
	box.Must("call", "held", "echo")
}

// storeFolder makes the folder that checkFolder expects, in today's format.
func storeFolder(t *testing.T, path string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	box, up := storedServers(t)
	serve := box.Serve()
	_, keyText := box.Fleet()
	c := box.Client(client.Options{Actor: "test", Key: keyText})
	e := events.Endpoint{URL: storedURL, Transport: events.HTTP, Headers: map[string]string{"Authorization": "Bearer of-the-header"}}
	_, err := c.Apply(t.Context(), []events.Spec{
		{Name: "Plain one", Endpoint: e},
		{Name: "held", Endpoint: e, Hold: true},
		{Name: "personal", Endpoint: e, Sharing: events.PerCaller},
		{Name: "granted", Endpoint: events.Endpoint{URL: storedURL, Transport: events.HTTP}},
		{Name: "off", Endpoint: e, Disabled: true},
	}, client.ApplyOptions{Source: "test"})
	must(err)
	box.AwaitReady("Plain one", "held", "personal")
	up.SetTools(rewrittenTool, mcptest.Tool("second"))
	for _, name := range []string{"Plain one", "held"} {
		box.Must("refresh", name)
	}

	key, err := seal.Parse(keyText)
	must(err)
	b, err := store.New(box.Connect(), "")
	must(err)
	record := func(name string) *events.Record {
		s, _ := c.Snapshot().Server(name)
		return s.Record()
	}
	must(registry.Grant(b, key, record("granted"), "", storedURL).Write(t.Context(), []byte(`{"v":1,"id":"a","serial":1,"accessToken":"of-the-grant"}`)))
	token := box.NewToken("reader")
	box.With("SECRET=Bearer of-the-caller").Must("credential", "set", "personal", "--caller", "reader", "--header", "Authorization=env:SECRET")
	serve.Stop()

	// What names this machine or its user goes: heartbeats and audit records expire anyway.
	for _, pattern := range []string{"jetstream/*/streams/toolberth_beats", "jetstream/*/streams/toolberth_audit", "holder.json", "*lock"} {
		matches, _ := filepath.Glob(filepath.Join(box.Data, pattern))
		for _, match := range matches {
			must(os.RemoveAll(match))
		}
	}
	must(os.WriteFile(filepath.Join(box.Data, storedTokenKey), []byte(token), 0o600))
	file, err := os.Create(path)
	must(err)
	archive := zip.NewWriter(file)
	must(errors.Join(archive.AddFS(os.DirFS(box.Data)), archive.Close(), file.Close()))
}
