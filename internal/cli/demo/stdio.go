// Package demo is a guided tour of a fleet, on sample MCP servers of its own.
package demo

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// ChildCommand is the hidden command that calls [ServeStdio].
const ChildCommand = "demo-server"

// ServeStdio runs the sample server called name on standard input and output.
func ServeStdio(ctx context.Context, name string) error {
	switch name {
	case "calc":
		return newCalc().Run(ctx, &mcp.StdioTransport{})
	case "notes":
		return newNotes().Run(ctx, &mcp.StdioTransport{})
	}
	return fmt.Errorf("there is no sample server %q", name)
}

func newServer(name, instructions string) *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: name, Version: "1.0.0"}, &mcp.ServerOptions{Instructions: instructions})
}

// addTool adds a tool that answers with text.
func addTool[In any](s *mcp.Server, name, description string, readOnly bool, run func(In) (string, error)) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly}}
	mcp.AddTool(s, tool, func(_ context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		text, err := run(in)
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
	})
}

func newCalc() *mcp.Server {
	type operands struct {
		A float64 `json:"a" jsonschema:"the first number"`
		B float64 `json:"b" jsonschema:"the second number"`
	}
	s := newServer("calc", "Arithmetic on two numbers.")
	addTool(s, "add", "Add two numbers.", true, func(in operands) (string, error) { return fmt.Sprint(in.A + in.B), nil })
	addTool(s, "divide", "Divide the first number by the second.", true, func(in operands) (string, error) {
		if in.B == 0 {
			return "", errors.New("cannot divide by zero")
		}
		return fmt.Sprint(in.A / in.B), nil
	})
	return s
}

func newNotes() *mcp.Server {
	type note struct {
		Text string `json:"text" jsonschema:"what to remember"`
	}
	const kept, uri = 100, "notes://all"
	var mu sync.Mutex
	var notes []string
	all := func() string {
		mu.Lock()
		defer mu.Unlock()
		return strings.Join(notes, "\n")
	}
	s := newServer("notes", "A scratchpad that lasts as long as the process.")
	addTool(s, "add_note", "Remember a note. The latest hundred are kept.", false, func(in note) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		notes = append(notes[max(len(notes)+1-kept, 0):], in.Text)
		return fmt.Sprintf("notes kept: %d", len(notes)), nil
	})
	addTool(s, "list_notes", "List the notes, oldest first.", true, func(struct{}) (string, error) { return all(), nil })
	s.AddResource(&mcp.Resource{URI: uri, Name: "notes", Description: "Every note.", MIMEType: "text/plain"},
		func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: uri, Text: all() + "\n"}}}, nil
		})
	s.AddPrompt(&mcp.Prompt{Name: "summarize", Description: "Ask for a summary of the notes."},
		func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			text := &mcp.TextContent{Text: "Summarize these notes:\n" + all()}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: text}}}, nil
		})
	return s
}
