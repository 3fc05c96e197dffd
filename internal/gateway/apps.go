package gateway

import (
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"mime"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// An app calls tools by its server's own names, and its host passes that on without saying
// which app it was. So a page that is read on a merged endpoint gets appScript, a function of
// [catalog.AppNames], which renames its requests as they leave it.
//
//go:embed apps.js
var appScript string

// afterDoctype returns where a script may go in a page. Ahead of its doctype, it would
// have the browser lay the page out by old rules.
func afterDoctype(page string) int {
	const doctype = "<!doctype"
	rest := page
	for {
		rest = strings.TrimLeft(rest, "\ufeff \t\r\n\f")
		switch {
		case strings.HasPrefix(rest, "<!--"):
			_, rest, _ = strings.Cut(rest, "-->")
		case strings.HasPrefix(rest, "<?"):
			_, rest, _ = strings.Cut(rest, ">")
		case strings.EqualFold(rest[:min(len(rest), len(doctype))], doctype):
			_, rest, _ = strings.Cut(rest, ">")
			return len(page) - len(rest)
		default:
			return len(page) - len(strings.TrimPrefix(page, "\ufeff"))
		}
	}
}

// isPageType reports whether a MIME type is [mcpwire.AppMIMEType], with any other parameters.
func isPageType(mimeType string) bool {
	media, parameters, _ := mime.ParseMediaType(strings.ToLower(mimeType)) // one that cannot be read has no parameters
	return media+";profile="+parameters["profile"] == mcpwire.AppMIMEType
}

// withAppScript adds appScript to one of the contents of a read, if that is a page with scripts of its own.
func withAppScript(content gjson.Result, names catalog.AppNames) string {
	if !isPageType(content.Get("mimeType").Str) {
		return content.Raw
	}
	key, page := "text", content.Get("text").Str
	if page == "" {
		decoded, err := base64.StdEncoding.DecodeString(content.Get("blob").Str)
		if err != nil {
			return content.Raw
		}
		key, page = "blob", rawjson.Text(decoded)
	}
	if !strings.Contains(strings.ToLower(page), "<script") {
		return content.Raw
	}
	argument, _ := json.Marshal(names) // plain data always encodes; this escapes "<", so that no name can end the script
	at := afterDoctype(page)
	page = page[:at] + "<script>" + appScript + "(" + string(argument) + ")</script>" + page[at:]
	if key == "blob" {
		page = base64.StdEncoding.EncodeToString(rawjson.Bytes(page))
	}
	return rawjson.With(content, rawjson.Set(key, rawjson.Quote(page)))
}

// showsApps reports whether the client can have a page open. In search mode it has no tool that names one.
func (r *request) showsApps() bool { return !r.searchMode && mcpwire.ShowsApps(r.capabilities) }

// find returns a tool or prompt by the name that a request gives. In search mode that is the
// model's word. Otherwise it may be a server's own name, from an app that appScript did not reach.
func find(r *request, k catalog.Kind, name string) (catalog.Target, *events.Error) {
	to, failure := r.view.Find(r.ctx, k, name)
	switch {
	case k != catalog.Tools:
	case r.searchMode && to.AppOnly():
		return catalog.Target{}, events.Errorf(events.UnknownTool, "tool %q is only for its server's app", name)
	case !r.searchMode && failure != nil && failure.Code == events.UnknownTool:
		names, certain := r.view.Apps().Find(r.ctx, name)
		if certain {
			to, failure = r.view.Find(r.ctx, k, names[0])
		}
		if certain && r.showsApps() { // any other client's bare name is its model's slip
			to.SpillOver = 0
		}
		if len(names) > 1 {
			failure = events.Errorf(events.UnknownTool, "%d servers with apps have a tool %q, so none was called; name one, as in %q or %q",
				len(names), name, names[0], names[1])
		}
	}
	return to, failure
}
