package catalog

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// Untold is what a client has yet to be told, in a form that another listener can take over.
type Untold struct {
	Lists Kinds    `json:"lists"`
	URIs  []string `json:"uris,omitempty"`
}

// Untold returns what is waiting.
func (l *Listener) Untold() Untold {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Untold{Lists: l.changed, URIs: slices.Collect(maps.Keys(l.updated))}
}

// Queue adds to what is waiting.
func (l *Listener) Queue(u Untold) {
	l.mu.Lock()
	for k, changed := range u.Lists {
		l.changed[k] = l.changed[k] || changed
	}
	l.mu.Unlock()
	for _, uri := range u.URIs {
		l.ResourceUpdated(uri, rawjson.Object(rawjson.Set("uri", rawjson.Quote(uri))))
	}
	l.signal()
}

// ListOf returns the list that a notification says has changed, if it is about one.
func ListOf(method string) (Kind, bool) {
	for k := range kinds {
		if kinds[k].changed == method {
			return Kind(k), true
		}
	}
	return 0, false
}

// Resource is a resource that a client subscribes to.
type Resource struct {
	Server string `json:"server"`
	// URI is the server's own, which the client knows with the server's prefix if Prefixed.
	URI      string `json:"uri"`
	Prefixed bool   `json:"prefixed,omitempty"`
	// Page says that the prefix is inside the scheme of an app's page.
	Page bool `json:"page,omitempty"`
}

// Resource returns a target that is one, sharing no bytes with its request.
func (t Target) Resource() Resource {
	r := Resource{Server: t.Server, URI: strings.Clone(t.Name), Prefixed: t.URIPrefix != ""}
	r.Page = r.Prefixed && !t.plainPrefix && strings.HasPrefix(r.URI, mcpwire.AppScheme)
	return r
}

// ClientURI returns the URI that the client knows.
func (r Resource) ClientURI() string { return r.asKnown(r.URI) }

// asKnown returns one of the server's URIs in the form that the client subscribed in.
func (r Resource) asKnown(own string) string {
	switch {
	case r.Page:
		return mergeURI(uriPrefix(r.Server), own)
	case r.Prefixed:
		return uriPrefix(r.Server) + own
	}
	return own
}

// Follow has the listener told of a resource's updates until ctx ends. It returns once the
// server has accepted that. The session may be "".
func (l *Listener) Follow(ctx context.Context, r Resource, session string) error {
	caller := client.Caller{Assertion: l.view.Caller.Signed(), Session: session, Local: l.view.Local()}
	return l.view.Client().Subscribe(ctx, r.Server, r.URI, caller, func(raw []byte) {
		if !l.view.sees(r.Server) { // it has left the caller's tool set
			return
		}
		params := gjson.Parse(string(raw))
		uri, text := params.Get("uri"), params.Raw
		if r.Prefixed && uri.Type == gjson.String {
			text = rawjson.With(params, rawjson.Set("uri", rawjson.Quote(r.asKnown(uri.Str))))
		}
		l.ResourceUpdated(r.asKnown(uri.Str), text)
	})
}
