package config

import (
	"net/textproto"
	"net/url"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// transports maps the clients' names, folded, to ours. "remote" names none.
var transports = map[string]events.Transport{
	"stdio": events.Stdio, "local": events.Stdio,
	"http": events.HTTP, "streamablehttp": events.HTTP, "streamable": events.HTTP, "httpstream": events.HTTP,
	"sse": events.SSE, "remote": "",
}

func (e *entry) readEndpoint() {
	e.lift("transport", "")
	e.lift("command", "path")
	typ := e.keys.take("type", "transportType", "transport", "protocol")
	command, address := e.keys.take("command", "cmd"), e.keys.take("httpUrl", "url", "serverUrl", "uri")
	transport, known := transports[fold(e.word(typ))]
	whole := field{e.src.value, "the entry"}
	switch {
	case typ.set() && !known:
		e.fail(typ, "must be stdio, http or sse")
	case known && transport == events.Stdio && !command.set():
		e.fail(whole, `is of type stdio, and needs a "command"`)
	case known && transport != events.Stdio && !address.set():
		e.fail(whole, `is of a remote type, and needs a "url"`)
	case !known && command.set() && address.set():
		e.fail(whole, `has both "command" and %q; remove one, or set "type"`, address.path)
	case !command.set() && !address.set():
		e.fail(whole, `has neither "command" nor "url"%s`, e.whyNoEndpoint())
	}
	if transport == events.Stdio || !known && !address.set() {
		e.spec.Endpoint.Transport = events.Stdio
		e.readProcess(command)
		e.ignore("is for remote servers, and is ignored", address, e.keys.take("headers"), e.keys.take("headersHelper", "http_headers_helper"))
		return
	}
	if transport == "" && address.path == "httpUrl" {
		transport = events.HTTP
	}
	e.spec.Endpoint.Transport = transport
	e.readRemote(address)
	e.ignore("is for stdio servers, and is ignored", command, e.keys.take("args"), e.keys.take("cwd"))
}

func (e *entry) whyNoEndpoint() string {
	if e.doc.dialect.name == zed {
		return ": only Zed can start a server that comes from an extension"
	}
	for _, m := range e.src.value.members {
		if near := nearest(m.key, []string{"command", "url"}); near != "" {
			return `: did you mean "` + near + `" by ` + quoteKey(m.key) + "?"
		}
	}
	return ""
}

// lift moves the members of a nested object up into the entry. The one named
// self takes the object's place, as in Zed's {"command": {"path": ...}}.
func (e *entry) lift(key, self string) {
	nested := e.keys.left[key].value
	if !nested.is(object) {
		return
	}
	delete(e.keys.left, key)
	members := e.members(field{nested, key}, fold)
	for i, m := range members {
		if fold(m.key) == self {
			members[i].key = key
		}
		if outer, ok := e.keys.left[fold(members[i].key)]; ok {
			e.note(field{nested, key}.child(m), "is ignored, since %s is set", quoteKey(outer.key))
		}
	}
	e.keys.addMissing(members)
}

func (e *entry) ignore(why string, fields ...field) {
	for _, f := range fields {
		if f.is(scalar) || f.set() && len(f.items)+len(f.members) > 0 {
			e.note(f, "%s", why)
		}
	}
}

func (e *entry) readRemote(address field) {
	// No child gets these variables, but the URL and the headers may use them.
	env := e.keys.take("env", "environment", "envs")
	e.readEnv(env)
	e.ignore("is not sent to a remote server; it only gives values to this entry's placeholders", env)

	e.spec.Endpoint.URL = e.url(e.retyped(address))
	if e.doc.dialect.name == "continue" {
		e.readHeaders(e.setting("requestOptions.headers"))
	}
	e.readHeaders(e.keys.take("headers"))
	e.readHeaders(e.keys.take("http_headers"))
	options := e.fieldsOf(e.keys.take("requestOptions"))
	e.readHeaders(options.take("headers"))
	options.finish()

	byName := e.keys.take("env_http_headers")
	for _, m := range e.members(byName, strings.ToLower) {
		f := byName.child(m)
		e.setHeader(f, m.key, e.namedVariable(f))
	}
	if f := e.keys.take("bearer_token_env_var"); f.set() {
		e.setHeader(f, "Authorization", "Bearer "+e.namedVariable(f))
	}
	if f := e.keys.take("token", "bearer_token", "apiKey"); f.set() {
		e.setHeader(f, "Authorization", "Bearer "+strings.TrimPrefix(e.text(e.retyped(f)), "Bearer "))
	}
	e.readHeadersHelper(e.keys.take("headersHelper", "http_headers_helper"))
}

func (e *entry) url(f field) string {
	before := len(e.faults)
	text := e.text(f)
	if !f.set() || len(e.faults) > before {
		return text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsFunc(text, unicode.IsSpace) {
		e.fail(f, "must be a URL that starts with http:// or https:// and has no spaces")
	}
	return text
}

func (e *entry) readHeaders(headers field) {
	for _, m := range e.members(headers, strings.ToLower) {
		m.key = textproto.CanonicalMIMEHeaderKey(m.key)
		if f := headers.child(m); f.is(null) {
			e.note(f, "has no value, and is not sent")
		} else {
			e.setHeader(f, m.key, e.text(e.retyped(f)))
		}
	}
}

var headerName = lazyregexp.New("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

func (e *entry) setHeader(f field, name, value string) {
	if !headerName.MatchString(name) {
		e.fail(f, "is not a valid header name")
		return
	}
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		e.fail(f, "has a line break or a control character, which a header cannot carry")
	}
	ep := &e.spec.Endpoint
	if ep.Headers == nil {
		ep.Headers = map[string]string{}
	}
	name = textproto.CanonicalMIMEHeaderKey(name)
	if _, ok := ep.Headers[name]; ok {
		e.note(f, "replaces the %s header that another key sets", name)
	}
	if ep.Headers[name] = strings.TrimSpace(value); ep.Headers[name] == "" {
		e.note(f, "is sent empty")
	}
}
