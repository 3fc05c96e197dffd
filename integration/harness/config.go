package harness

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

// Servers is a config file's entries, by name.
type Servers map[string]Entry

// Entry is one server's keys in a config file.
type Entry map[string]any

// HTTP returns the entry that reaches a scripted server over streamable HTTP.
func HTTP(s *mcptest.Server) Entry { return Entry{"type": "http", "url": s.URL()} }

// Stdio returns the entry that reaches a scripted server through a child process.
func Stdio(s *mcptest.Server) Entry {
	e := s.Endpoint(events.Stdio)
	return Entry{"command": e.Command, "args": append([]string{}, e.Args...), "env": e.Env}
}

// With returns a copy of the entry with one more key.
func (e Entry) With(key string, value any) Entry {
	e = maps.Clone(e)
	e[key] = value
	return e
}

// Config saves a config file, as [Box.Write] does, and returns its path.
func (b *Box) Config(name string, servers Servers) string {
	b.tb.Helper()
	if servers == nil {
		servers = Servers{}
	}
	text, err := json.MarshalIndent(map[string]Servers{"mcpServers": servers}, "", "  ")
	if err != nil {
		b.tb.Fatal(err)
	}
	return b.Write(name, string(text))
}

// Write saves a file under the home by renaming it into place, as editors do, and
// returns its path.
func (b *Box) Write(name, text string) string {
	b.tb.Helper()
	path := filepath.Join(b.Home, name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path+"~", []byte(text), 0o600)
	}
	if err == nil {
		err = os.Rename(path+"~", path)
	}
	if err != nil {
		b.tb.Fatal(err)
	}
	return path
}
