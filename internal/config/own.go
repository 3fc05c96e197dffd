package config

import (
	"net/url"
	"path/filepath"
	"strings"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// ownKeys are toolberth's own keys, which docs/config.schema.json describes.
var ownKeys = append([]string{
	"includeTools", "excludeTools", "renameTools", "describeTools", "staleFor", "placement", "exclusive", "sharing",
	"drift", "interactive", "roots", "protocolVersion", "retryTools", "auditPayloads", "tasks", "tls", "oauth", "start",
	"replicas", "forwardHeaders", "credentials", "personalKeys", "inheritEnv", "inheritCwd", "approvals", "rules", "sandbox", "spillOver",
}, limitKeys()...)

func (e *entry) readOwnKeys() {
	spec, keys := &e.spec, e.keys
	spec.View.Rename = e.renames(keys.take("renameTools"))
	spec.View.Describe = e.table(keys.take("describeTools"))
	if d, ok := e.looseDuration(keys.take("staleFor"), time.Second); ok {
		spec.View.StaleFor = &d
	}
	spec.View.SpillOver = e.spillOver(keys.take("spillOver"))
	spec.Placement = e.table(keys.take("placement"))
	spec.Exclusive = e.flag(keys.take("exclusive"), false)
	sharing := keys.take("sharing")
	if chosen := e.choice(sharing, "fleet", "caller", "session", "project"); chosen != "fleet" {
		spec.Sharing = events.Sharing(chosen)
	}
	e.readPersonal(sharing)
	if start := e.choice(keys.take("start"), "always", "on-use"); start != "always" {
		spec.Start = events.Start(start)
	}
	spec.Replicas = e.replicas(keys.take("replicas"))
	spec.Tasks = e.flag(keys.take("tasks"), false)
	spec.Hold = e.choice(keys.take("drift"), "hold", "allow") == "hold"
	spec.RetryTools = sortedSet(append(spec.RetryTools, strict(e.names(keys.take("retryTools")))...))
	spec.AuditPayloads = e.flag(keys.take("auditPayloads"), false)
	e.readCallRules()
	e.readApprovals(keys.take("approvals"))

	ep := &spec.Endpoint
	e.readInteractive(keys.take("interactive"))
	for _, f := range e.items(keys.take("roots")) {
		ep.Roots = append(ep.Roots, e.rootURI(f))
	}
	if f := keys.take("protocolVersion"); f.set() {
		if _, err := time.Parse(time.DateOnly, e.word(f)); err != nil {
			e.fail(f, `must be an MCP version, such as "2025-11-25"`)
		} else {
			ep.Protocol = e.word(f)
		}
	}
	tls, oauth, forwarded := keys.take("tls"), keys.take("oauth", "auth"), keys.take("forwardHeaders")
	if ep.Transport == events.Stdio {
		e.ignore("is for remote servers, and is ignored", tls, oauth, forwarded)
		return
	}
	e.readForwardHeaders(forwarded)
	e.readTLS(tls)
	e.readOAuth(e.withClineClient(oauth), keys.take("scopes", "oauthScopes"))
	e.readCodexResource()
}

func (e *entry) readInteractive(f field) {
	ep := &e.spec.Endpoint
	on, isFlag := truth(f.node)
	ep.NoSampling = f.is(scalar) && fold(f.text) == "elicitation"
	ep.Interactive = on || ep.NoSampling
	if f.set() && !isFlag && !ep.NoSampling {
		e.fail(f, `must be true or false, or "elicitation"`)
	}
}

// table reads names and values that every watcher can see, so it expands nothing.
func (e *entry) table(f field) map[string]string {
	var table map[string]string
	for _, m := range e.members(f, exact) {
		if table == nil {
			table = map[string]string{}
		}
		table[m.key] = e.word(f.child(m))
		if f.path != "describeTools" && strings.Contains(table[m.key], "${") {
			e.fail(f.child(m), "cannot use a variable")
			delete(table, m.key)
		}
	}
	return table
}

func (e *entry) renames(f field) map[string]string {
	renames := e.table(f)
	taken := map[string]bool{}
	for _, name := range renames {
		if name == "" {
			e.fail(f, "gives a tool an empty name")
		} else if taken[name] {
			e.fail(f, "gives two tools the name %s", quoteKey(name))
		}
		taken[name] = true
	}
	return renames
}

var uriScheme = lazyregexp.New(`^[A-Za-z][A-Za-z0-9+.-]+:/`)

func (e *entry) rootURI(f field) string {
	text := e.text(f)
	if text == "" {
		e.fail(f, "is empty")
	}
	if uriScheme.MatchString(text) {
		return text
	}
	return fileURI(resolve(e.workspace(), e.home(f, text)))
}

func fileURI(path string) string {
	path = filepath.ToSlash(path)
	if windowsPath.MatchString(path) {
		path = "/" + strings.ReplaceAll(path, `\`, "/")
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}
