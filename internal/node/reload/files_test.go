package reload

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestOneServersFailureToRegisterIsOnlyLogged(t *testing.T) {
	t.Parallel()
	f := fleettest.StartOn(t, natstest.Start(t, natstest.MaxPayload(4<<10)))
	dir := t.TempDir()
	path := filepath.Join(dir, "mcp.json")
	if err := os.WriteFile(path, []byte(`{"mcpServers": {"good": {"command": "x", "disabled": true}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var logged bytes.Buffer
	files, err := Load([]string{path}, config.Options{}, slog.New(slog.NewTextHandler(&logged, nil)))
	if err != nil {
		t.Fatal(err)
	}
	// With so long a source, this server's record does not fit a message.
	other := &config.File{Path: strings.Repeat("p", 4000), Servers: []config.Server{config.Entry("bad", []byte(`{"command": "x"}`), dir, config.Options{})}}
	files.files = append([]*config.File{other}, files.files...)
	if err := files.Register(fleettest.Context(t), f.Client); err != nil {
		t.Fatal(err)
	}
	f.Await("good", func(*client.Server) bool { return true })
	if !files.incomplete || !strings.Contains(logged.String(), `could not be registered; trying again" error="server \"bad\"`) {
		t.Errorf("to be tried again: %t; the log has %s", files.incomplete, &logged)
	}
}
