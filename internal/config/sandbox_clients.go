package config

import (
	"path/filepath"
	"slices"
	"strings"
)

// projectFolder returns "." if the entry is a project's. A client's sandbox has the folder
// that the client has open, which for a user's own file is not known.
func (e *entry) projectFolder() []field {
	if folder := e.workspace(); folder == "/" || folder == e.doc.Home || strings.HasPrefix(folder, filepath.Join(e.doc.Home, ".config")+"/") {
		return nil
	}
	return []field{{&node{kind: scalar, text: "."}, "the project's folder"}}
}

// vscodeSandbox returns the rules that VS Code has for all of a file's sandboxed servers.
func (e *entry) vscodeSandbox() field {
	for _, f := range []field{e.setting("sandbox"), e.setting("mcp.sandbox")} {
		if f.is(object) {
			return f
		}
	}
	return field{}
}

func (e *entry) readVSCodeFiles(f field, rules *sandboxRules) {
	keys := e.fieldsOf(f)
	rules.read = append(rules.read, e.items(keys.take("allowRead"))...)
	rules.write = append(rules.write, e.items(keys.take("allowWrite"))...)
	rules.denyRead = append(rules.denyRead, e.items(keys.take("denyRead"))...)
	rules.denyWrite = append(rules.denyWrite, e.items(keys.take("denyWrite"))...)
	keys.refuseRest()
}

// readVSCodeNetwork reports whether the lists allow every host. They must allow all or none.
func (e *entry) readVSCodeNetwork(f field) bool {
	keys := e.fieldsOf(f)
	allowed, denied := e.items(keys.take("allowedDomains")), e.items(keys.take("deniedDomains"))
	keys.refuseRest()
	all := len(denied) == 0 && slices.ContainsFunc(allowed, func(domain field) bool { return e.word(domain) == "*" })
	if len(allowed) > 0 && !all {
		e.fail(f, `lists domains, and toolberth's sandbox cannot tell one host from another; write "network": true or false`)
	}
	return all
}

// readGeminiSandbox returns the sandbox that Gemini CLI would run in with its servers, or nil.
func (e *entry) readGeminiSandbox() *sandboxRules {
	f := e.setting("tools.sandbox")
	if !isOn(f.node) && e.doc.dialect.name == gemini { // other clients have a key of this name
		f = e.setting("sandbox")
	}
	if !isOn(f.node) {
		return nil
	}
	rules := &sandboxRules{
		read: e.items(e.setting("tools.sandboxAllowedPaths")), write: e.projectFolder(),
		network: e.flag(e.setting("tools.sandboxNetworkAccess"), true),
	}
	_, anyKind := truth(f.node)
	if f.is(object) {
		keys := e.fieldsOf(f)
		if !e.flag(keys.take("enabled"), true) {
			return nil
		}
		rules.read = append(rules.read, e.items(keys.take("allowedPaths"))...)
		rules.network = e.flag(keys.take("networkAccess"), true) && rules.network
		anyKind = !keys.take("command", "image").set()
		keys.refuseRest()
	}
	if !anyKind {
		e.fail(f, `asks for a container or a profile, which toolberth's sandbox is not; give the entry a "sandbox" of its own`)
	}
	return rules
}
