//go:build interop

package interop_test

import (
	"path/filepath"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestFilesystemServesTwoProjectsThroughOneEntry(t *testing.T) {
	t.Parallel()
	box := harness.New(t)
	box.Config("../data/servers.json", harness.Servers{
		"files": npmServer(t, "mcp-server-filesystem", ".").With("sharing", "project").With("start", "on-use").With("inheritEnv", []string{"*"}),
	})
	notes, sessions := map[string]string{}, map[string]*mcp.ClientSession{}
	for _, name := range []string{"shop", "my blog #1 é"} {
		notes[name] = box.Write(filepath.Join(name, "note.txt"), name)
		cmd := box.Command("stdio", "--server", "files")
		cmd.Dir = filepath.Dir(notes[name])
		session, err := mcp.NewClient(&mcp.Implementation{Name: name, Version: "1"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer session.Close()
		if listed, err := session.ListTools(t.Context(), nil); err != nil || len(listed.Tools) == 0 {
			t.Fatalf("the first list of %s: %+v, %v", name, listed, err)
		}
		sessions[name] = session
	}
	for name, session := range sessions {
		read := func(path string) (text string, refused bool) {
			result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "read_text_file", Arguments: map[string]any{"path": path}})
			if err != nil {
				t.Fatal(err)
			}
			return result.Content[0].(*mcp.TextContent).Text, result.IsError
		}
		if text, _ := read("note.txt"); text != name {
			t.Errorf("%s read %q", name, text)
		}
		for owner, path := range notes {
			if text, refused := read(path); refused != (owner != name) {
				t.Errorf("%s read the note of %s: %q", name, owner, text)
			}
		}
	}
}
