package integration_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestToolsAndStatusNameEachMendAndOmission(t *testing.T) {
	t.Parallel()
	box, _, _ := serveOne(t, harness.Entry{}, mcptest.Tool("sound"), `{"name":"php","inputSchema":{"type":"object","properties":[]}}`,
		`{"name":"unclear","inputSchema":{"type":"object","required":[1]}}`)
	const mended, skipped = `mended tool "php": inputSchema.properties is [], and is offered as {}`, `skipped tool "unclear": inputSchema.required is [1]`
	for _, line := range []string{"tools", "tools --json", "status up"} {
		box.Expect(0, harness.Args(line), mended, skipped)
	}
	box.Expect(0, harness.Args("status"), `skipped "unclear"; mended "php"`)
	for line, path := range map[string]string{"status --json": "0.notes.#.[name,action]", "tools --json": "#.notes|@flatten|#.[name,action]"} {
		if got := gjson.Get(box.Must(harness.Args(line)...), path).Raw; got != `[["php","mended"],["unclear","skipped"]]` {
			t.Errorf("%s has the notes %s", line, got)
		}
	}
}
