package endpoint

import (
	"maps"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/layout"
	"github.com/toolberth/toolberth/internal/config/tree"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

func readRemote(r *field.Reader, keys *field.Keys, x *expand.Expander, file *layout.File, server string, address field.Field) (ep events.Endpoint, helper field.Field) {
	// No child gets these variables, but the URL and the headers may use them.
	env := keys.Take("env", "environment", "envs")
	readEnv(r, keys, x, env)
	r.Ignore("is not sent to a remote server; it only gives values to this entry's placeholders", env)

	ep.URL = x.URL(r.Retyped(address))
	sent := headers{}
	if file.Dialect.Name == "continue" {
		readHeaders(r, x, sent, file.Setting("requestOptions.headers"))
	}
	readHeaders(r, x, sent, keys.Take("headers"))
	readHeaders(r, x, sent, keys.Take("http_headers"))
	options := r.Keys(keys.Take("requestOptions"))
	readHeaders(r, x, sent, options.Take("headers"))
	options.Finish()

	byName := keys.Take("env_http_headers")
	for _, m := range r.Members(byName, strings.ToLower) {
		f := byName.Child(m)
		sent.set(r, f, m.Key, x.Variables.Named(f))
	}
	if f := keys.Take("bearer_token_env_var"); f.Set() {
		sent.set(r, f, "Authorization", "Bearer "+x.Variables.Named(f))
	}
	if f := keys.Take("token", "bearer_token", "apiKey"); f.Set() {
		sent.set(r, f, "Authorization", "Bearer "+strings.TrimPrefix(x.Text(r.Retyped(f)), "Bearer "))
	}
	// What a command prints wins over the entry's own headers.
	if helper = keys.Take("headersHelper", "http_headers_helper"); helper.Set() {
		printed := x.Commands.Headers(helper, map[string]string{"CLAUDE_CODE_MCP_SERVER_NAME": server, "CLAUDE_CODE_MCP_SERVER_URL": ep.URL})
		for _, name := range slices.Sorted(maps.Keys(printed)) {
			sent.set(r, helper, name, printed[name])
		}
	}
	if len(sent) > 0 {
		ep.Headers = sent
	}
	return ep, helper
}

func readHeaders(r *field.Reader, x *expand.Expander, sent headers, table field.Field) {
	for _, m := range r.Members(table, strings.ToLower) {
		m.Key = textproto.CanonicalMIMEHeaderKey(m.Key)
		if f := table.Child(m); f.Is(tree.Null) {
			r.Note(f, "has no value, and is not sent")
		} else {
			sent.set(r, f, m.Key, x.Text(r.Retyped(f)))
		}
	}
}

var headerName = lazyregexp.New("^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")

// headers are those that an entry sends, by their canonical names.
type headers map[string]string

func (h headers) set(r *field.Reader, f field.Field, name, value string) {
	if !headerName.MatchString(name) {
		r.Fail(f, "is not a valid header name")
		return
	}
	if strings.ContainsFunc(value, func(r rune) bool { return unicode.IsControl(r) && r != '\t' }) {
		r.Fail(f, "has a line break or a control character, which a header cannot carry")
	}
	name = textproto.CanonicalMIMEHeaderKey(name)
	if _, ok := h[name]; ok {
		r.Note(f, "replaces the %s header that another key sets", name)
	}
	if h[name] = strings.TrimSpace(value); h[name] == "" {
		r.Note(f, "is sent empty")
	}
}
