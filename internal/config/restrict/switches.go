package restrict

import "github.com/toolberth/toolberth/internal/config/field"

// applySwitches applies the settings with which Gemini CLI, VS Code and Zed turn MCP off.
func applySwitches(in settings, _ Server, o *Offer) {
	for _, f := range []field.Field{in.setting("admin.mcp.enabled"), in.setting("chat.mcp.enabled")} {
		if !in.Flag(f, true) {
			o.disableBy(f)
		}
	}
	if f := in.setting("chat.mcp.access"); f.Set() && in.Word(f) != "all" {
		o.disableBy(f)
	}
	if f := in.setting("disable_ai"); in.Flag(f, false) {
		o.disableBy(f)
	}
}
