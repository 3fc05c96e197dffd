package client

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
)

// Result is a server's answer.
type Result struct {
	// JSON is the MCP result exactly as the server wrote it.
	JSON json.RawMessage
	// StateLost is set on the first result after a stdio server was restarted:
	// whatever earlier calls left in its memory is gone.
	StateLost bool
	// Task is set, in place of the others, if the request is now a task.
	Task *events.Task
}

// IsError reports whether a tool marked its result as a failure.
func (r Result) IsError() bool { return gjson.GetBytes(r.JSON, "isError").Type == gjson.True }

// Text returns the text blocks of a tool's result, one to a line.
func (r Result) Text() string {
	var lines []string
	for _, text := range gjson.GetBytes(r.JSON, `content.#(type=="text")#.text`).Array() {
		lines = append(lines, text.Str)
	}
	return strings.Join(lines, "\n")
}
