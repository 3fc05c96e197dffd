package endpoint

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// sandboxRules are the settings of a sandbox as they are written, in any client's form.
type sandboxRules struct {
	read, write, denyRead, denyWrite []field.Field
	network                          bool
}

// ReadSandbox reads the entry's own sandbox, or else the one that its client would give it.
// It also returns that unexpanded, as toolberth's key would have it. Both are nil if there is none.
func ReadSandbox(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, src layout.Entry, transport events.Transport) (*events.Sandbox, *tree.Node) {
	toggle, own := keys.Take("sandboxEnabled"), keys.Take("sandbox")
	enabled, inEntry := r.Flag(toggle, false), src.Value.Get("sandbox") != nil
	switch {
	case toggle.Set() && !enabled && inEntry:
		own = field.Field{}
	case enabled && (!inEntry || !tree.IsOn(own.Node)) && vscodeSandbox(file).Set():
		own = vscodeSandbox(file)
	}
	asked := own.Is(tree.Object) || isSandboxOn(r, own)
	if transport != events.Stdio {
		if enabled || asked && inEntry {
			r.Fail(src.Whole(), "asks for a sandbox, which only a server with a command can have; remove the key")
		}
		return nil, nil
	}
	file.RefuseMisplaced(r, "sandbox", func(n *tree.Node) bool {
		return n != own.Node && (n.Get("read") != nil || n.Get("write") != nil || n.Get("network").Is(tree.Scalar))
	})
	if inEntry && !own.Set() && !toggle.Set() && tree.IsOn(file.Top.Get("defaults", "sandbox")) {
		r.Fail(field.At(src.Value.Get("sandbox"), "sandbox"), "is empty; leave it out to have that of the defaults, or write false to have none")
	}
	var rules *sandboxRules
	switch {
	case own.Is(tree.Object):
		rules = readSandboxRules(r, own)
	case asked || enabled:
		rules = new(sandboxRules)
	default:
		rules = readGeminiSandbox(r, file, x.Scope)
	}
	if rules == nil {
		return nil, nil
	}
	if enabled { // VS Code lets a server read every folder
		rules.read = append(rules.read, projectFolder(x.Scope)...)
	}
	return &events.Sandbox{
		Read: sandboxPaths(r, x, rules.read), Write: sandboxPaths(r, x, rules.write),
		DenyRead: sandboxPaths(r, x, rules.denyRead), DenyWrite: sandboxPaths(r, x, rules.denyWrite), Network: rules.network,
	}, rules.written()
}

func isSandboxOn(r *field.Reader, f field.Field) bool {
	on, isFlag := tree.Truth(f.Node)
	if f.Set() && !isFlag {
		r.Fail(f, `must be true or false, or an object such as {"read": [], "write": [], "network": false}`)
	}
	return on
}

// readSandboxRules reads toolberth's form and VS Code's, which share no key but "network".
func readSandboxRules(r *field.Reader, f field.Field) *sandboxRules {
	keys := r.Keys(f)
	rules := &sandboxRules{
		read: r.Items(keys.Take("read")), write: r.Items(keys.Take("write")),
		denyRead: r.Items(keys.Take("denyRead")), denyWrite: r.Items(keys.Take("denyWrite")),
	}
	readVSCodeFiles(r, keys.Take("filesystem"), rules)
	if network := keys.Take("network"); network.Is(tree.Object) {
		rules.network = readVSCodeNetwork(r, network)
	} else if network.Is(tree.List) {
		r.Fail(network, "must be true or false: the sandbox cannot tell one host from another")
	} else {
		rules.network = r.Flag(network, false)
	}
	keys.RefuseRest()
	return rules
}

func sandboxPaths(r *field.Reader, x *expand.Expander, items []field.Field) (paths []string) {
	for _, f := range items {
		faults := len(r.Faults)
		switch path := x.WithHome(f, x.Text(f)); {
		case len(r.Faults) > faults:
		case path == "":
			r.Fail(f, "is empty")
		case path[0] == '~' || path[0] == '$': // as a relative path, one that is denied would protect nothing
			r.Fail(f, "starts with a %q that is not expanded; write the whole path", path[:1])
		case strings.ContainsAny(path, "*?\x00"):
			r.Fail(f, "must be a file or a folder: the sandbox takes no patterns")
		default:
			paths = append(paths, filepath.Clean(disk.Resolve(x.Workspace(), path)))
		}
	}
	return field.SortedSet(paths)
}

// written returns the rules in toolberth's form, for a local client that reads the entry
// again, and has none of the file's other settings.
func (r *sandboxRules) written() *tree.Node {
	form := &tree.Node{Kind: tree.Object, Members: []tree.Member{{Key: "network", Value: &tree.Node{Kind: tree.Scalar, Text: strconv.FormatBool(r.network)}}}}
	for key, items := range map[string][]field.Field{"read": r.read, "write": r.write, "denyRead": r.denyRead, "denyWrite": r.denyWrite} {
		paths := &tree.Node{Kind: tree.List}
		for _, item := range items {
			paths.Items = append(paths.Items, item.Node)
		}
		form.Members = append(form.Members, tree.Member{Key: key, Value: paths})
	}
	return form
}
