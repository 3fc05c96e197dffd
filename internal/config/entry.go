package config

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolberth/toolberth/events"
)

// entry is one server being read. Reading goes on after a fault, so that one
// check shows everything that is wrong.
type entry struct {
	doc  *document
	src  source
	keys *fields
	spec events.Spec

	faults  []Note
	notes   []Note
	missing []string
	guesses []Note
	// ruleFaults are those of the faults that are in its rules.
	ruleFaults []Note
	// inScript is set while the arguments of a shell are read.
	inScript bool
	// origins maps each secret to what is shown in its place.
	origins map[string]string
	// expanded counts the bytes that placeholders have brought in.
	expanded int
	// ownEnv has the entry's own variables, once they can be referred to.
	ownEnv map[string]string
	// usesVariables is set once the entry refers to an outer variable, and values has those that are set.
	usesVariables bool
	values        map[string]string
	// lacks counts the faults that a local client may not have.
	lacks int
	// inEnvFile is set while an envFile is read.
	inEnvFile bool
	// commands are those that the entry needs, printed is what they gave, and waits counts
	// the faults that say that one was not run.
	commands []Command
	printed  []string
	waits    int
	// helper is the key headersHelper, if the entry has it.
	helper field
	// sandbox is nil unless the child is confined.
	sandbox *sandboxRules
}

func (d *document) readEntry(src source) Server {
	e := &entry{doc: d, src: src, origins: map[string]string{}}
	e.spec.Name = src.name
	if src.fault != "" {
		e.fail(field{src.value, "the entry"}, "needs a usable name: %s", src.fault)
	}
	if src.value.is(object) {
		e.read()
	} else {
		e.fail(field{src.value, "the entry"}, `must be an object with a "command" or a "url"`)
	}
	return e.result()
}

func (e *entry) read() {
	e.keys = e.fieldsOf(field{node: e.src.value})
	e.keys.addMissing(e.doc.defaults)
	// These are labels, or settings of a client's own window.
	for _, key := range []string{"name", "description", "source", "title", "iconPath", "gallery", "version", "display_name", "bundled"} {
		delete(e.keys.left, fold(key))
	}
	e.readEndpoint()
	e.readRestrictions()
	e.readSandbox()
	e.gatherOAuthKeys()
	e.readOwnKeys()
	e.readLocal()
	e.readLimits()
	e.keys.finish()
}

func (e *entry) note(f field, format string, args ...any) {
	e.notes = append(e.notes, f.remark(format, args...))
}

func (e *entry) fail(f field, format string, args ...any) {
	e.faults = append(e.faults, f.remark(format, args...))
}

func (f field) remark(format string, args ...any) Note {
	n := Note{Text: f.path + " " + fmt.Sprintf(format, args...)}
	if f.set() {
		n.Line = f.line
	}
	return n
}

func (e *entry) result() Server {
	e.findLiteralSecrets()
	e.checkSize()
	e.settleCommands()
	e.leaveToClients()
	switch {
	case len(e.faults) == 0:
	case e.spec.Disabled:
		for _, fault := range e.faults {
			e.notes = append(e.notes, Note{fault.Line, "once enabled: " + fault.Text})
		}
	default:
		e.spec.Invalid = reason(e.faults)
	}
	shown := e.show()
	if e.spec.Waiting { // nothing is wrong with the entry
		shown.Invalid, e.notes = "", append(e.notes, e.faults...)
	}
	switch {
	case len(e.faults) > 0:
		// A half-read endpoint may hold placeholders, so nothing may dial it.
		e.spec.Endpoint = events.Endpoint{}
	case e.spec.Lacks() != "":
		e.spec.Endpoint = events.Endpoint{Transport: e.spec.Endpoint.Transport, Interactive: e.spec.Endpoint.Interactive, Sandbox: e.spec.Endpoint.Sandbox}
	default:
		e.spec.Recipe = e.recipe()
		e.spec.Endpoint.Secrets = e.secrets()
	}
	return Server{Spec: e.spec, Shown: shown, Notes: sortedNotes(e.notes), Missing: sortedSet(e.missing), Guesses: e.guesses, RuleFaults: e.ruleFaults, Commands: e.commands}
}

// checkSize refuses an entry that a record could not hold, and drops its bulk.
func (e *entry) checkSize() {
	spec := e.spec
	spec.Endpoint.Secrets = e.secrets()
	plain, _ := json.Marshal(spec) // plain data always encodes
	if len(plain) > events.MaxSpecBytes {
		e.fail(field{e.src.value, "the entry"}, "is too large: it takes %d bytes, and the limit is %d", len(plain), events.MaxSpecBytes)
		e.spec = events.Spec{Name: spec.Name, Disabled: spec.Disabled, Hold: spec.Hold, Sharing: spec.Sharing}
	}
}

// reason has no line numbers and a fixed order: it is part of the spec, which
// must not change when a file is only reformatted.
func reason(faults []Note) string {
	const most = 8
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.Text
	}
	if texts = sortedSet(texts); len(texts) > most {
		texts = append(texts[:most], fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(texts, "; ")
}
