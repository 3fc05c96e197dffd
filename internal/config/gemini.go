package config

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var notInGeminiName = lazyregexp.New(`[^A-Za-z0-9_.:-]`)

// geminiTools are Gemini CLI's own. A rule for one also hides a server's tool of that very name.
var geminiTools = strings.Fields(`run_shell_command read_file read_many_files write_file list_directory grep_search search_file_content
	web_fetch google_web_search save_memory write_todos ask_user activate_skill get_internal_docs enter_plan_mode exit_plan_mode
	read_mcp_resource list_mcp_resources update_topic complete_task invoke_agent`)

func (e *entry) readGeminiRules() {
	name := e.src.listedAs
	for _, f := range []field{e.setting("mcp.excluded"), e.setting("excludeMCPServers")} {
		for _, rule := range e.rules(f) {
			if e.track(rule, rule.text, rule.text == "*" || strings.EqualFold(rule.text, name)) {
				e.disableBy(f)
			}
		}
	}
	for _, f := range []field{e.setting("mcp.allowed"), e.setting("allowMCPServers")} {
		allowed := !f.set()
		for _, rule := range e.rules(f) {
			allowed = e.track(rule, rule.text, rule.text == name) || allowed
		}
		if !allowed {
			e.disableBy(f)
		}
	}

	excluded := e.rules(e.setting("tools.exclude"))
	if e.doc.dialect.name == gemini { // other clients have a key of this name
		excluded = append(excluded, e.rules(e.setting("excludeTools"))...)
	}
	for _, rule := range excluded {
		if strings.Contains(rule.text, "(") && !strings.HasPrefix(rule.text, "mcp_") {
			continue // a command of Gemini CLI's own shell tool
		}
		if slices.Contains(geminiTools, rule.text) {
			e.hide(rule.text)
			continue
		}
		globs, starred := e.geminiGlobs(rule), strings.Contains(rule.text, "*")
		qualified := strings.HasPrefix(rule.text, "mcp_") || strings.Contains(rule.text, "__")
		if starred || qualified {
			e.track(rule, rule.text, len(globs) > 0)
		}
		if len(globs) == 0 && !starred && (!qualified || !e.doc.namesAServer(rule.text)) {
			globs = []string{globEscapes.Replace(rule.text)} // a tool's own name, on any server
		}
		e.hide(loose(globs)...)
	}

	// With a list of core tools, Gemini CLI denies every tool that no list names.
	if core := e.setting("tools.core"); core.set() {
		var globs []string
		for _, rule := range slices.Concat(e.rules(core), e.rules(e.setting("tools.allowed")), e.rules(e.setting("tools.confirmationRequired"))) {
			globs = append(globs, e.geminiGlobs(rule)...)
		}
		e.narrow(core, globs)
	}
}

// namesAServer reports whether a rule starts with one of the file's servers.
func (d *document) namesAServer(rule string) bool {
	rule = strings.TrimPrefix(rule, "mcp_")
	for i, c := range rule[:min(len(rule), maxRuleBytes)] {
		if c == '_' && d.serverNames[rule[:i]] {
			return true
		}
	}
	return false
}

// geminiGlobs returns the tools of this server that a rule names as "mcp_server_tool", or
// as "server__tool" of earlier versions. A star stands only for all servers or all of one.
func (e *entry) geminiGlobs(rule field) []string {
	text, _, _ := strings.Cut(rule.text, "(")
	name := e.src.listedAs
	server := notInGeminiName.ReplaceAllString(name, "_")
	prefixes := []string{"mcp_" + strings.TrimPrefix(server+"_", "mcp_"), "mcp_" + name + "_", server + "__", name + "__"}
	if text == "*" || text == "mcp_*" || strings.HasSuffix(text, "*") && slices.Contains(prefixes, strings.TrimSuffix(text, "*")) {
		return []string{"*"}
	}
	if strings.Contains(text, "*") {
		return nil
	}
	// A name of over 63 characters keeps 30 at each end.
	if len(text) == 63 && text[30:33] == "..." {
		return e.toolGlobs(rule, globEscapes.Replace(text[:30])+"*"+globEscapes.Replace(text[33:]), prefixes[0])
	}
	return e.toolGlobs(rule, globEscapes.Replace(text), prefixes...)
}
