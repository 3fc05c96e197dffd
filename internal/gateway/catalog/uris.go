package catalog

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// A merged URI is uriScheme, the server's token, "/" and the server's own URI. Hosts refuse
// an app's page in any scheme but its own, so that is pageStart, the token, "/" and what
// follows the scheme. A page can be read by either.
const (
	uriScheme = "toolberth://"
	pageStart = mcpwire.AppScheme + "toolberth/"
)

// uriPrefix returns what a server's URIs and URI templates start with when merged.
func uriPrefix(server string) string { return uriScheme + events.Token(server) + "/" }

// pagePrefix returns what takes the place of a page's scheme, for the server with that prefix.
func pagePrefix(prefix string) string { return pageStart + prefix[len(uriScheme):] }

// mergeURI returns the merged form of a URI or template of the server with that prefix.
func mergeURI(prefix, own string) string {
	if rest, ok := strings.CutPrefix(own, mcpwire.AppScheme); ok && prefix != "" {
		return pagePrefix(prefix) + rest
	}
	return prefix + own
}

// splitURI returns the server of a merged URI, and its own URI.
func splitURI(uri string) (server, own string, ok bool) {
	scheme := ""
	rest, merged := strings.CutPrefix(uri, uriScheme)
	if !merged {
		scheme = mcpwire.AppScheme
		rest, merged = strings.CutPrefix(uri, pageStart)
	}
	token, own, found := strings.Cut(rest, "/")
	server, err := events.ParseToken(token)
	return server, scheme + own, merged && found && err == nil
}

// ClientURI returns, as JSON, what the client knows one of the server's URIs by.
func (t Target) ClientURI(own gjson.Result) string {
	switch {
	case own.Type != gjson.String:
		return own.Raw
	case t.plainPrefix || !strings.HasPrefix(own.Str, mcpwire.AppScheme):
		return `"` + t.URIPrefix + own.Raw[1:] // a prefix needs no escapes
	}
	return rawjson.Quote(mergeURI(t.URIPrefix, own.Str))
}

// MergedURI returns a resource's URI in the merged view.
func (t Target) MergedURI() string { return mergeURI(t.entry.uriPrefix, t.Name) }

// pageKeys are the members of _meta that name a page, besides ui.resourceUri: the extension's
// older one, and that of OpenAI's apps.
var pageKeys = [...]string{"ui/resourceUri", "openai/outputTemplate"}

func isPage(uri gjson.Result) bool { return strings.HasPrefix(uri.Str, mcpwire.AppScheme) }

// namesPage reports whether a tool's definition names a page whose URI passes a test.
func namesPage(tool string, test func(uri gjson.Result) bool) bool {
	meta := gjson.Get(tool, "_meta")
	return test(meta.Get("ui.resourceUri")) || test(rawjson.Get(meta, pageKeys[0])) || test(rawjson.Get(meta, pageKeys[1]))
}

// MergePages returns the change, if any, that gives merged URIs to the pages that a tool
// or a result names in its _meta.
func MergePages(meta gjson.Result, prefix string) []rawjson.Member {
	merge := func(key string, uri gjson.Result) rawjson.Member {
		return rawjson.Set(key, rawjson.Quote(mergeURI(prefix, uri.Str)))
	}
	var changes []rawjson.Member
	if uri := meta.Get("ui.resourceUri"); isPage(uri) {
		changes = append(changes, rawjson.Set("ui", rawjson.With(meta.Get("ui"), merge("resourceUri", uri))))
	}
	for _, key := range pageKeys {
		if uri := rawjson.Get(meta, key); isPage(uri) {
			changes = append(changes, merge(key, uri))
		}
	}
	if changes == nil {
		return nil
	}
	return []rawjson.Member{rawjson.Set("_meta", rawjson.With(meta, changes...))}
}
