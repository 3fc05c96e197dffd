package client

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mend"
)

// SDKTools returns the tools as the go-sdk's type, which drops fields that it
// does not know and rounds large integers. Flaws are mended as the gateway mends
// them. A tool that does not fit the type even so is left out and named in the
// error; the others are returned all the same.
func (s *Server) SDKTools() ([]*mcp.Tool, error) {
	var tools []*mcp.Tool
	var failures []error
	for definition := range s.Tools() {
		if offers, _ := mend.List(events.Tool, []events.Definition{definition}); len(offers) == 1 {
			definition.JSON = events.Raw(offers[0].Modern)
		}
		tool := new(mcp.Tool)
		if err := json.Unmarshal([]byte(definition.JSON), tool); err != nil {
			failures = append(failures, fmt.Errorf("tool %q: %w", definition.Name, err))
			continue
		}
		tools = append(tools, tool)
	}
	return tools, errors.Join(failures...)
}

// SDKResult returns a tool's result as the go-sdk's type, with the same losses
// as [Server.SDKTools].
func (r Result) SDKResult() (*mcp.CallToolResult, error) {
	result := new(mcp.CallToolResult)
	if err := json.Unmarshal(r.JSON, result); err != nil {
		return nil, fmt.Errorf("converting a tool's result: %w", err)
	}
	return result, nil
}
