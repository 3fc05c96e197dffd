package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/events"
)

// sandboxRules are the settings of a sandbox as they are written, in any client's form.
type sandboxRules struct {
	read, write, denyRead, denyWrite []field
	network                          bool
}

// readSandbox reads the entry's own sandbox, or else the one that its client would give it.
func (e *entry) readSandbox() {
	toggle, own := e.keys.take("sandboxEnabled"), e.keys.take("sandbox")
	enabled, inEntry := e.flag(toggle, false), e.src.value.get("sandbox") != nil
	switch {
	case toggle.set() && !enabled && inEntry:
		own = field{}
	case enabled && (!inEntry || !isOn(own.node)) && e.vscodeSandbox().set():
		own = e.vscodeSandbox()
	}
	asked := own.is(object) || e.isSandboxOn(own)
	if e.spec.Endpoint.Transport != events.Stdio {
		if enabled || asked && inEntry {
			e.fail(field{e.src.value, "the entry"}, "asks for a sandbox, which only a server with a command can have; remove the key")
		}
		return
	}
	e.refuseMisplaced("sandbox", func(n *node) bool {
		return n != own.node && (n.get("read") != nil || n.get("write") != nil || n.get("network").is(scalar))
	})
	if inEntry && !own.set() && !toggle.set() && isOn(e.doc.top.get("defaults", "sandbox")) {
		e.fail(field{e.src.value.get("sandbox"), "sandbox"}, "is empty; leave it out to have that of the defaults, or write false to have none")
	}
	var rules *sandboxRules
	switch {
	case own.is(object):
		rules = e.readSandboxRules(own)
	case asked || enabled:
		rules = new(sandboxRules)
	default:
		rules = e.readGeminiSandbox()
	}
	if rules == nil {
		return
	}
	if enabled { // VS Code lets a server read every folder
		rules.read = append(rules.read, e.projectFolder()...)
	}
	e.sandbox = rules
	e.spec.Endpoint.Sandbox = &events.Sandbox{
		Read: e.sandboxPaths(rules.read), Write: e.sandboxPaths(rules.write),
		DenyRead: e.sandboxPaths(rules.denyRead), DenyWrite: e.sandboxPaths(rules.denyWrite), Network: rules.network,
	}
}

func (e *entry) isSandboxOn(f field) bool {
	on, isFlag := truth(f.node)
	if f.set() && !isFlag {
		e.fail(f, `must be true or false, or an object such as {"read": [], "write": [], "network": false}`)
	}
	return on
}

// readSandboxRules reads toolberth's form and VS Code's, which share no key but "network".
func (e *entry) readSandboxRules(f field) *sandboxRules {
	keys := e.fieldsOf(f)
	rules := &sandboxRules{
		read: e.items(keys.take("read")), write: e.items(keys.take("write")),
		denyRead: e.items(keys.take("denyRead")), denyWrite: e.items(keys.take("denyWrite")),
	}
	e.readVSCodeFiles(keys.take("filesystem"), rules)
	if network := keys.take("network"); network.is(object) {
		rules.network = e.readVSCodeNetwork(network)
	} else if network.is(list) {
		e.fail(network, "must be true or false: the sandbox cannot tell one host from another")
	} else {
		rules.network = e.flag(network, false)
	}
	keys.refuseRest()
	return rules
}

// refuseRest is finish for an object in which any key may be meant to restrict.
func (fs *fields) refuseRest() {
	for _, key := range slices.Sorted(maps.Keys(fs.left)) {
		m := fs.left[key]
		f := field{&node{line: m.line}, fs.prefix + quoteKey(m.key)}
		if near := nearest(m.key, fs.known); near != "" {
			fs.e.fail(f, "is not a known key; did you mean %q?", near)
		} else if !isRemark(m.key) {
			fs.e.fail(f, "is not a known key; the keys are %s", strings.Join(fs.known, ", "))
		}
	}
}

func (e *entry) sandboxPaths(items []field) (paths []string) {
	for _, f := range items {
		faults := len(e.faults)
		switch path := e.home(f, e.text(f)); {
		case len(e.faults) > faults:
		case path == "":
			e.fail(f, "is empty")
		case path[0] == '~' || path[0] == '$': // as a relative path, one that is denied would protect nothing
			e.fail(f, "starts with a %q that is not expanded; write the whole path", path[:1])
		case strings.ContainsAny(path, "*?\x00"):
			e.fail(f, "must be a file or a folder: the sandbox takes no patterns")
		default:
			paths = append(paths, filepath.Clean(resolve(e.workspace(), path)))
		}
	}
	return sortedSet(paths)
}

// written returns the rules in toolberth's form, for a local client that reads the entry
// again, and has none of the file's other settings.
func (r *sandboxRules) written() *node {
	form := &node{kind: object, members: []member{{key: "network", value: &node{kind: scalar, text: strconv.FormatBool(r.network)}}}}
	for key, items := range map[string][]field{"read": r.read, "write": r.write, "denyRead": r.denyRead, "denyWrite": r.denyWrite} {
		paths := &node{kind: list}
		for _, item := range items {
			paths.items = append(paths.items, item.node)
		}
		form.members = append(form.members, member{key: key, value: paths})
	}
	return form
}

// keepFromSandboxes names, in each sandboxed server's spec, the files that the entries came from.
func keepFromSandboxes(servers []Server, files []string) {
	for i := range servers {
		if spec := &servers[i].Spec; spec.Endpoint.Sandbox != nil {
			spec.SecretFiles = files
		}
	}
}
