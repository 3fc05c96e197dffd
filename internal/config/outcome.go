package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// conclude decides what the faults of an entry that has been read make of its server.
func conclude(r *field.Reader, x *expand.Expander, spec *events.Spec) Server {
	settleCommands(r, x.Commands, spec)
	leaveToClients(r, spec)
	switch {
	case len(r.Faults) == 0:
	case spec.Disabled:
		noteFaults(r, "once enabled: ", "")
	default:
		spec.Invalid = reason(r.Faults)
	}
	shown := show(spec, x.Secrets.Mask(spec.Endpoint.Dir))
	if spec.Waiting { // nothing is wrong with the entry
		shown.Invalid = ""
		noteFaults(r, "", "")
	}
	switch {
	case len(r.Faults) > 0:
		// A half-read endpoint may hold placeholders, so nothing may dial it.
		spec.Endpoint = events.Endpoint{}
	case spec.Lacks() != "":
		spec.Endpoint = events.Endpoint{Transport: spec.Endpoint.Transport, Interactive: spec.Endpoint.Interactive, Sandbox: spec.Endpoint.Sandbox}
	default:
		spec.Recipe = x.Commands.Recipe(spec.Endpoint)
		spec.Endpoint.Secrets = x.Secrets.List()
	}
	return Server{
		Spec: *spec, Shown: shown, Notes: tree.SortedNotes(r.Notes), Guesses: r.Warnings,
		Missing: field.SortedSet(x.Variables.Missing), Commands: x.Commands.Needed,
	}
}

// settleCommands decides whether an entry's commands are all that it awaits.
// None is run for an entry that could not be used whatever it printed.
func settleCommands(r *field.Reader, commands *expand.Commands, spec *events.Spec) {
	waits := func(f field.Fault) bool { return f.Cause == field.Waiting }
	unusable := func(f field.Fault) bool {
		return f.Cause == field.Wrong || f.Cause == field.Lacking && spec.Local == nil
	}
	switch {
	case spec.Disabled:
		commands.Needed = nil
	case slices.ContainsFunc(r.Faults, unusable):
		// Only a command that has run can be the cause of a fault, and so be worth another try.
		commands.DropUnrun()
		r.Faults = slices.DeleteFunc(r.Faults, waits)
	default:
		spec.Waiting = slices.ContainsFunc(r.Faults, waits)
	}
}

// leaveToClients turns the faults into notes, if a local client may have none of them.
// The endpoint is then half read, and conclude drops it.
func leaveToClients(r *field.Reader, spec *events.Spec) {
	switch {
	case spec.Local == nil || len(r.Faults) == 0:
	case spec.Disabled || slices.ContainsFunc(r.Faults, func(f field.Fault) bool { return f.Cause != field.Lacking }):
		spec.Local = nil
	default:
		spec.Local.Lacks = reason(r.Faults)
		noteFaults(r, "", "; a `toolberth stdio` that has it can still use the server")
		r.Faults = nil
	}
}

// noteFaults repeats each fault as a note, between two texts.
func noteFaults(r *field.Reader, before, after string) {
	for _, fault := range r.Faults {
		r.Notes = append(r.Notes, Note{Line: fault.Line, Text: before + fault.Text + after})
	}
}

// reason has no line numbers and a fixed order: it is part of the spec, which
// must not change when a file is only reformatted.
func reason(faults []field.Fault) string {
	const most = 8
	texts := make([]string, len(faults))
	for i, fault := range faults {
		texts[i] = fault.Text
	}
	if texts = field.SortedSet(texts); len(texts) > most {
		texts = append(texts[:most], fmt.Sprintf("and %d more", len(texts)-most))
	}
	return strings.Join(texts, "; ")
}
