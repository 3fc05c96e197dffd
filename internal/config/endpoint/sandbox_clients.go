package endpoint

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// projectFolder returns "." if the entry is a project's. A client's sandbox has the folder
// that the client has open, which for a user's own file is not known.
func projectFolder(scope expand.Scope) []field.Field {
	if folder := scope.Workspace(); folder == "/" || folder == scope.Home || strings.HasPrefix(folder, filepath.Join(scope.Home, ".config")+"/") {
		return nil
	}
	return []field.Field{field.At(&tree.Node{Kind: tree.Scalar, Text: "."}, "the project's folder")}
}

// vscodeSandbox returns the rules that VS Code has for all of a file's sandboxed servers.
func vscodeSandbox(file *layout.File) field.Field {
	for _, f := range []field.Field{file.Setting("sandbox"), file.Setting("mcp.sandbox")} {
		if f.Is(tree.Object) {
			return f
		}
	}
	return field.Field{}
}

func readVSCodeFiles(r *field.Reader, f field.Field, rules *sandboxRules) {
	keys := r.Keys(f)
	rules.read = append(rules.read, r.Items(keys.Take("allowRead"))...)
	rules.write = append(rules.write, r.Items(keys.Take("allowWrite"))...)
	rules.denyRead = append(rules.denyRead, r.Items(keys.Take("denyRead"))...)
	rules.denyWrite = append(rules.denyWrite, r.Items(keys.Take("denyWrite"))...)
	keys.RefuseRest()
}

// readVSCodeNetwork reports whether the lists allow every host. They must allow all or none.
func readVSCodeNetwork(r *field.Reader, f field.Field) bool {
	keys := r.Keys(f)
	allowed, denied := r.Items(keys.Take("allowedDomains")), r.Items(keys.Take("deniedDomains"))
	keys.RefuseRest()
	all := len(denied) == 0 && slices.ContainsFunc(allowed, func(domain field.Field) bool { return r.Word(domain) == "*" })
	if len(allowed) > 0 && !all {
		r.Fail(f, `lists domains, and toolberth's sandbox cannot tell one host from another; write "network": true or false`)
	}
	return all
}

// readGeminiSandbox returns the sandbox that Gemini CLI would run in with its servers, or nil.
func readGeminiSandbox(r *field.Reader, file *layout.File, scope expand.Scope) *sandboxRules {
	f := file.Setting("tools.sandbox")
	if !tree.IsOn(f.Node) && file.Dialect.Name == dialect.Gemini { // other clients have a key of this name
		f = file.Setting("sandbox")
	}
	if !tree.IsOn(f.Node) {
		return nil
	}
	rules := &sandboxRules{
		read: r.Items(file.Setting("tools.sandboxAllowedPaths")), write: projectFolder(scope),
		network: r.Flag(file.Setting("tools.sandboxNetworkAccess"), true),
	}
	_, anyKind := tree.Truth(f.Node)
	if f.Is(tree.Object) {
		keys := r.Keys(f)
		if !r.Flag(keys.Take("enabled"), true) {
			return nil
		}
		rules.read = append(rules.read, r.Items(keys.Take("allowedPaths"))...)
		rules.network = r.Flag(keys.Take("networkAccess"), true) && rules.network
		anyKind = !keys.Take("command", "image").Set()
		keys.RefuseRest()
	}
	if !anyKind {
		r.Fail(f, `asks for a container or a profile, which toolberth's sandbox is not; give the entry a "sandbox" of its own`)
	}
	return rules
}
