package config

import (
	"encoding/json"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/endpoint"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/limits"
	"github.com/toolberth/toolberth/internal/config/own"
	"github.com/toolberth/toolberth/internal/config/restrict"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// readEntry has each part take its keys. Later parts look at what earlier ones have put in the spec.
func readEntry(file *layout.File, restrictions *restrict.Rules, src layout.Entry, scope expand.Scope) Server {
	r, spec := new(field.Reader), &events.Spec{Name: src.Name}
	x := expand.New(r, scope)
	if src.Fault != "" {
		r.Fail(src.Whole(), "needs a usable name: %s", src.Fault)
	}
	if !src.Value.Is(tree.Object) {
		r.Fail(src.Whole(), `must be an object with a "command" or a "url"`)
		return conclude(r, x, spec)
	}
	keys := r.Keys(field.Field{Node: src.Value})
	keys.AddMissing(file.Defaults)
	// These are labels, or settings of a client's own window.
	keys.Drop("name", "description", "source", "title", "iconPath", "gallery", "version", "display_name", "bundled")

	var helper field.Field
	spec.Endpoint, helper = endpoint.Read(r, keys, x, file, src)
	offer := restrictions.Apply(r, keys, restrict.Server{Entry: src, Endpoint: &spec.Endpoint, Scope: scope})
	spec.Disabled, spec.View.Include, spec.View.Exclude = offer.Disabled, offer.Include, offer.Exclude
	var writtenSandbox *tree.Node
	spec.Endpoint.Sandbox, writtenSandbox = endpoint.ReadSandbox(r, keys, x, file, src, spec.Endpoint.Transport)
	endpoint.GatherOAuthKeys(keys)
	ruleFaults := own.Read(r, keys, x, file, src, spec)
	own.ReadLocal(r, keys, x, file, src, writtenSandbox, spec)
	limits.Read(r, keys, file, src.Value, spec)
	keys.Finish()

	x.Secrets.AddLiterals(&spec.Endpoint)
	checkSize(r, x.Secrets, src, spec)
	if helper.Set() && spec.Personal != nil {
		r.Fail(helper, "cannot go with personal credentials, since all callers would share what it prints")
	}
	server := conclude(r, x, spec)
	server.RuleFaults = ruleFaults
	return server
}

// checkSize refuses an entry that a record could not hold, and drops its bulk.
func checkSize(r *field.Reader, secrets *conceal.Secrets, src layout.Entry, spec *events.Spec) {
	stored := *spec
	stored.Endpoint.Secrets = secrets.List()
	plain, _ := json.Marshal(stored) // plain data always encodes
	if len(plain) > events.MaxSpecBytes {
		r.Fail(src.Whole(), "is too large: it takes %d bytes, and the limit is %d", len(plain), events.MaxSpecBytes)
		*spec = events.Spec{Name: spec.Name, Disabled: spec.Disabled, Hold: spec.Hold, Sharing: spec.Sharing}
	}
}
