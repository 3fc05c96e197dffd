package mcpwire

import (
	"slices"

	"github.com/tidwall/gjson"
)

// The names of MCP Apps, the extension by which a tool comes with a page for the client to show.
const (
	AppsExtension = "io.modelcontextprotocol/ui"
	// AppScheme starts the URI of every page, and AppMIMEType is a page's type.
	AppScheme   = "ui://"
	AppMIMEType = "text/html;profile=mcp-app"
	// AppsSettings is what a client that shows apps declares for the extension.
	AppsSettings = `{"mimeTypes":["` + AppMIMEType + `"]}`
)

// ShowsApps reports whether a client with those capabilities has declared the extension.
func ShowsApps(capabilities string) bool {
	return gjson.Get(capabilities, `extensions.io\.modelcontextprotocol/ui`).IsObject()
}

// AppOnly reports whether a tool's definition keeps it from the model.
func AppOnly(tool string) bool { return !visibleTo(tool, "model") }

// ModelOnly reports whether a tool's definition keeps it from apps.
func ModelOnly(tool string) bool { return !visibleTo(tool, "app") }

// visibleTo takes a visibility that is not a list for a list of one.
func visibleTo(tool, party string) bool {
	visibility := gjson.Get(tool, "_meta.ui.visibility")
	return visibility.Type == gjson.Null || slices.ContainsFunc(visibility.Array(), func(v gjson.Result) bool { return v.Str == party })
}
