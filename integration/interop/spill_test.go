//go:build interop

package interop_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

func TestALargeFileTakesLittleContextAndALineInItsMiddleIsFound(t *testing.T) {
	t.Parallel()
	const lines, wanted = 100_000, "the spare key is under the third flowerpot"
	var text strings.Builder
	for i := 1; i <= lines; i++ {
		if i == lines/2 {
			text.WriteString(wanted + "\n")
		} else {
			fmt.Fprintf(&text, "%06d \"naïve\" filler that goes on for a while %x\n", i, i*i)
		}
	}
	box := harness.New(t).OnNATS(natstest.Start(t).URL())
	file := box.Write("large.txt", text.String())
	files := npmServer(t, "mcp-server-filesystem", filepath.Dir(file)).With("spillOver", "40kB")
	box.Worker("--allow-stdio", "--config", box.Config("mcp.json", harness.Servers{"files": files}))
	first, second := box.Gateway(), box.Gateway()
	box.AwaitReady("files")
	token, client := box.NewToken("agent"), filepath.Join(harness.Root(t), "integration", "interop", "spill_client.mjs")
	call := func(gateway *harness.Process, tool, arguments string) gjson.Result {
		return gjson.Parse(box.Program("node", client, gateway.URL+"/mcp", token, tool, arguments).Output())
	}

	read := call(first, "files__read_text_file", fmt.Sprintf(`{"path":%q}`, file))
	harness.Contains(t, read.Get("tool.outputSchema.required").Raw, "content")
	id := read.Get("result._meta.toolberth/spilled.id").Str
	harness.Contains(t, read.Get("result.structuredContent.content").Str, "read_result, id "+id)
	first.Kill()
	found := call(second, "read_result", fmt.Sprintf(`{"id":%q,"search":"flowerpot"}`, id))
	harness.Contains(t, found.Get("result.content.0.text").Str, "line 50000, ")
	harness.Contains(t, found.Get("result.content.0.text").Str, wanted)

	context := len(read.Get("result").Raw) + len(found.Raw)
	t.Logf("a file of %d bytes put %d into the context, with the search and its tool", text.Len(), context)
	if text.Len() < 5e6 || context >= 50_000 {
		t.Error("want a file of 5 MB, and under 50 kB")
	}
}
