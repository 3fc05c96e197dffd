package catalog

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// Kind is one of MCP's four lists.
type Kind int

// The kinds.
const (
	Tools Kind = iota
	Prompts
	Resources
	Templates
)

// Kinds is a set of kinds.
type Kinds [len(kinds)]bool

var kinds = [...]struct {
	stored  events.Kind
	field   string
	changed string
}{
	Tools:     {events.Tool, "tools", mcpwire.NotifyToolsChanged},
	Prompts:   {events.Prompt, "prompts", mcpwire.NotifyPromptsChanged},
	Resources: {events.Resource, "resources", mcpwire.NotifyResourcesChanged},
	Templates: {stored: events.Template, field: "resourceTemplates"},
}

// Field returns the member of a list's result that has the items.
func (k Kind) Field() string { return kinds[k].field }
