// Package own reads toolberth's own keys of an entry, which no client has.
package own

import (
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/endpoint"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/limits"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Keys are toolberth's own keys, which docs/config.schema.json describes.
var Keys = append([]string{
	"includeTools", "excludeTools", "renameTools", "describeTools", "staleFor", "placement", "exclusive", "sharing",
	"drift", "interactive", "roots", "protocolVersion", "retryTools", "auditPayloads", "tasks", "tls", "oauth", "start",
	"replicas", "forwardHeaders", "credentials", "personalKeys", "inheritEnv", "inheritCwd", "approvals", "rules", "sandbox", "spillOver",
}, limits.Keys()...)

// Read reads the keys into a spec that has its endpoint. It returns those of the faults that are in its rules.
func Read(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, src layout.Entry, spec *events.Spec) (ruleFaults []tree.Note) {
	spec.View.Rename = renames(r, keys.Take("renameTools"))
	spec.View.Describe = table(r, keys.Take("describeTools"))
	if d, ok := r.LooseDuration(keys.Take("staleFor"), time.Second); ok {
		spec.View.StaleFor = &d
	}
	spec.View.SpillOver = spillOver(r, keys.Take("spillOver"))
	spec.Placement = table(r, keys.Take("placement"))
	spec.Exclusive = r.Flag(keys.Take("exclusive"), false)
	sharing := keys.Take("sharing")
	if chosen := r.Choice(sharing, "fleet", "caller", "session", "project"); chosen != "fleet" {
		spec.Sharing = events.Sharing(chosen)
	}
	readPersonal(r, keys, x.Secrets, spec, sharing)
	if start := r.Choice(keys.Take("start"), "always", "on-use"); start != "always" {
		spec.Start = events.Start(start)
	}
	spec.Replicas = replicas(r, keys.Take("replicas"))
	spec.Tasks = r.Flag(keys.Take("tasks"), false)
	spec.Hold = r.Choice(keys.Take("drift"), "hold", "allow") == "hold"
	spec.RetryTools = field.SortedSet(append(spec.RetryTools, r.Globs(keys.Take("retryTools"))...))
	spec.AuditPayloads = r.Flag(keys.Take("auditPayloads"), false)
	keys.Take("rules") // those of the entry add to those of the defaults
	ruleFaults = readRules(r, file, src, spec)
	spec.Approvals = approvals(r, x, keys.Take("approvals"))

	ep := &spec.Endpoint
	readInteractive(r, ep, keys.Take("interactive"))
	for _, f := range r.Items(keys.Take("roots")) {
		ep.Roots = append(ep.Roots, rootURI(r, x, f))
	}
	if f := keys.Take("protocolVersion"); f.Set() {
		if _, err := time.Parse(time.DateOnly, r.Word(f)); err != nil {
			r.Fail(f, `must be an MCP version, such as "2025-11-25"`)
		} else {
			ep.Protocol = r.Word(f)
		}
	}
	readRemoteKeys(r, keys, x, file, spec)
	return ruleFaults
}

func readRemoteKeys(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, spec *events.Spec) {
	ep := &spec.Endpoint
	tls, oauth, forwarded := keys.Take("tls"), keys.Take("oauth", "auth"), keys.Take("forwardHeaders")
	if ep.Transport == events.Stdio {
		r.Ignore("is for remote servers, and is ignored", tls, oauth, forwarded)
		return
	}
	spec.ForwardHeaders = forwardHeaders(r, ep.Headers, forwarded)
	ep.TLS = endpoint.ReadTLS(r, x, tls)
	ep.OAuth, spec.Login = endpoint.ReadLogin(r, keys, x, file, ep.Headers, oauth)
}
