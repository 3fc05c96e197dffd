package restrict

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var notInGeminiName = lazyregexp.New(`[^A-Za-z0-9_.:-]`)

// geminiTools are Gemini CLI's own. A rule for one also hides a server's tool of that very name.
var geminiTools = strings.Fields(`run_shell_command read_file read_many_files write_file list_directory grep_search search_file_content
	web_fetch google_web_search save_memory write_todos ask_user activate_skill get_internal_docs enter_plan_mode exit_plan_mode
	read_mcp_resource list_mcp_resources update_topic complete_task invoke_agent`)

func applyGemini(in settings, s Server, o *Offer) {
	name := s.ListedAs
	for _, f := range []field.Field{in.setting("mcp.excluded"), in.setting("excludeMCPServers")} {
		for _, rule := range in.rules(f) {
			if in.track(rule, rule.Text, rule.Text == "*" || strings.EqualFold(rule.Text, name)) {
				o.disableBy(f)
			}
		}
	}
	for _, f := range []field.Field{in.setting("mcp.allowed"), in.setting("allowMCPServers")} {
		allowed := !f.Set()
		for _, rule := range in.rules(f) {
			allowed = in.track(rule, rule.Text, rule.Text == name) || allowed
		}
		if !allowed {
			o.disableBy(f)
		}
	}

	excluded := in.rules(in.setting("tools.exclude"))
	if in.dialect.Name == dialect.Gemini { // other clients have a key of this name
		excluded = append(excluded, in.rules(in.setting("excludeTools"))...)
	}
	for _, rule := range excluded {
		if strings.Contains(rule.Text, "(") && !strings.HasPrefix(rule.Text, "mcp_") {
			continue // a command of Gemini CLI's own shell tool
		}
		if slices.Contains(geminiTools, rule.Text) {
			o.hide(rule.Text)
			continue
		}
		globs, starred := geminiGlobs(in, s.ListedAs, rule), strings.Contains(rule.Text, "*")
		qualified := strings.HasPrefix(rule.Text, "mcp_") || strings.Contains(rule.Text, "__")
		if starred || qualified {
			in.track(rule, rule.Text, len(globs) > 0)
		}
		if len(globs) == 0 && !starred && (!qualified || !in.namesAServer(rule.Text)) {
			globs = []string{glob.Quote(rule.Text)} // a tool's own name, on any server
		}
		o.hide(loose(globs)...)
	}

	// With a list of core tools, Gemini CLI denies every tool that no list names.
	if core := in.setting("tools.core"); core.Set() {
		var globs []string
		for _, rule := range slices.Concat(in.rules(core), in.rules(in.setting("tools.allowed")), in.rules(in.setting("tools.confirmationRequired"))) {
			globs = append(globs, geminiGlobs(in, s.ListedAs, rule)...)
		}
		o.narrow(core, globs)
	}
}

// namesAServer reports whether a rule starts with one of the file's servers.
func (in settings) namesAServer(rule string) bool {
	rule = strings.TrimPrefix(rule, "mcp_")
	for i, c := range rule[:min(len(rule), maxRuleBytes)] {
		if c == '_' && in.servers[rule[:i]] {
			return true
		}
	}
	return false
}

// geminiGlobs returns the tools of this server that a rule names as "mcp_server_tool", or
// as "server__tool" of earlier versions. A star stands only for all servers or all of one.
func geminiGlobs(in settings, listedAs string, rule field.Field) []string {
	text, _, _ := strings.Cut(rule.Text, "(")
	server := notInGeminiName.ReplaceAllString(listedAs, "_")
	prefixes := []string{"mcp_" + strings.TrimPrefix(server+"_", "mcp_"), "mcp_" + listedAs + "_", server + "__", listedAs + "__"}
	if text == "*" || text == "mcp_*" || strings.HasSuffix(text, "*") && slices.Contains(prefixes, strings.TrimSuffix(text, "*")) {
		return []string{"*"}
	}
	if strings.Contains(text, "*") {
		return nil
	}
	// A name of over 63 characters keeps 30 at each end.
	if len(text) == 63 && text[30:33] == "..." {
		return in.toolGlobs(rule, glob.Quote(text[:30])+"*"+glob.Quote(text[33:]), prefixes[0])
	}
	return in.toolGlobs(rule, glob.Quote(text), prefixes...)
}
