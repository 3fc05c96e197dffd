package restrict

import (
	"slices"

	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/glob"
)

// Offer is what is left of a server.
type Offer struct {
	Disabled bool
	// Include and Exclude are those of an [events.View].
	Include, Exclude []string

	r *field.Reader
}

func (o *Offer) disableBy(f field.Field) {
	o.Disabled = true
	o.r.Note(f, "disables this server")
}

func (o *Offer) hide(globs ...string) {
	o.Exclude = append(o.Exclude, globs...)
}

// narrow keeps on offer only what also matches one of the globs. Where neither
// of two globs covers the other, what they share is dropped.
func (o *Offer) narrow(by field.Field, globs []string) {
	if slices.Contains(globs, "*") {
		return
	}
	if len(globs) == 0 {
		o.r.Note(by, "allows no tool of this server")
	}
	kept := []string{}
	if o.Include == nil {
		kept = append(kept, globs...)
	}
	for _, old := range o.Include {
		for _, added := range globs {
			if covers(added, old) {
				kept = append(kept, old)
			} else if covers(old, added) {
				kept = append(kept, glob.Strict(added))
			}
		}
	}
	o.Include = kept
}

// allowOnly narrows the offer to those of the named tools that it has so far.
func (o *Offer) allowOnly(f field.Field, names []string) {
	if names == nil {
		return
	}
	if o.Include != nil {
		names = slices.DeleteFunc(names, func(name string) bool { return !glob.Match(o.Include, name) })
	}
	o.Include = o.literals(f, names)
}

func (o *Offer) literals(f field.Field, names []string) []string {
	globs := slices.Clone(names)
	for i, name := range names {
		if globs[i] = glob.Quote(name); globs[i] != name {
			o.r.Note(f, `holds exact names, so "*" and "?" in it stand for themselves`)
		}
	}
	return globs
}

// verdict is a rule as it applies to one server.
type verdict struct {
	rule  field.Field
	globs []string
	allow bool
}

// applyInOrder applies rules of which the last that matches a tool decides.
func (o *Offer) applyInOrder(verdicts []verdict) {
	allowed, denied := []string{"*"}, []string(nil)
	var closedBy field.Field
	for _, v := range verdicts {
		switch {
		case v.allow:
			allowed = append(allowed, v.globs...)
			for _, wide := range v.globs {
				denied = slices.DeleteFunc(denied, func(other string) bool { return covers(wide, other) })
				if glob.Match(denied, glob.Strict(wide)) {
					o.r.Note(v.rule, "does not bring back tools that another rule turns off; use includeTools")
				}
			}
		case slices.Contains(v.globs, "*"):
			allowed, denied, closedBy = nil, nil, v.rule
		default:
			denied = append(denied, v.globs...)
		}
	}
	o.hide(denied...)
	o.narrow(closedBy, allowed)
}
