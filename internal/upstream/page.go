package upstream

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/mend"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxSkipped caps the notes on one list, which could otherwise outweigh it.
const maxSkipped = 1000

// page is one result of a list method.
type page struct {
	items gjson.Result
	// next is the raw JSON of the next cursor, or "" on the last page.
	next string
	meta string
	ttl  time.Duration
	size int
}

// parsePage reads valid JSON, which must not change afterwards.
func parsePage(raw []byte, member string) (page, *Error) {
	p := page{size: len(raw)}
	rawjson.View(raw).ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case member:
			p.items = value
		case "nextCursor", "next_cursor":
			if value.Type != gjson.Null && value.Type != gjson.False && (p.next == "" || key.Str == "nextCursor") {
				p.next = value.Raw
			}
		case "_meta":
			p.meta = objectText(value)
			if rawjson.Check([]byte(p.meta)) != nil {
				p.meta = ""
			}
		case "ttlMs":
			p.ttl = time.Duration(min(max(value.Num, 0), math.MaxInt32) * float64(time.Millisecond))
		}
		return true
	})
	switch {
	case p.items.Raw == "null": // how Go writes an empty list
		p.items = gjson.Parse("[]")
	case !p.items.IsArray():
		return p, errorf(events.CauseProtocol, "the result has no %q array", member)
	}
	return p, nil
}

// walk is one pass over a list's pages.
type walk struct {
	list
	// mirrored is set where tools' header annotations apply.
	mirrored bool

	definitions []events.Definition
	skipped     []events.Skipped
	headers     map[string][]mcpwire.ParamHeader
	// names has every name seen, and whether a definition of it was kept.
	names       map[string]bool
	meta        string
	ttl         time.Duration
	pages, size int
}

func newWalk(l list, mirrored bool) *walk {
	return &walk{list: l, mirrored: mirrored, names: map[string]bool{"": false}}
}

func shorterTTL(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// gainsFrom reports whether p has a name that the walk has not seen.
func (w *walk) gainsFrom(p page) (gains bool) {
	p.items.ForEach(func(_, item gjson.Result) bool {
		_, seen := w.names[item.Get(w.kind.NameField()).Str]
		gains = !seen
		return seen
	})
	return gains
}

func (w *walk) add(p page) {
	if w.meta == "" {
		w.meta = p.meta
	}
	w.pages, w.size, w.ttl = w.pages+1, w.size+p.size, shorterTTL(w.ttl, p.ttl)
	p.items.ForEach(func(_, item gjson.Result) bool {
		name := item.Get(w.kind.NameField()).Str
		err := w.admit(name, item)
		w.names[name] = w.names[name] || err == nil
		switch {
		case err == nil:
			w.definitions = append(w.definitions, events.Definition{Name: name, JSON: events.Raw(item.Raw)})
		case len(w.skipped) < maxSkipped:
			w.skipped = append(w.skipped, events.Skipped{Kind: w.kind, Name: strings.ToValidUTF8(name, "\uFFFD"), Reason: err.Error()})
		case len(w.skipped) == maxSkipped:
			w.skipped = append(w.skipped, events.Skipped{Kind: w.kind, Reason: "still more were left out"})
		}
		return true
	})
}

// admit reports why a definition cannot be in the catalog. One that is admitted
// keeps its bytes, and package mend decides what clients are offered of it.
func (w *walk) admit(name string, item gjson.Result) error {
	if !item.IsObject() {
		return errors.New("it is not a JSON object")
	}
	if _, err := rawjson.Only(item, w.kind.NameField()); err != nil {
		return err
	}
	switch {
	case name == "":
		return fmt.Errorf("its %q is missing, empty or not a string", w.kind.NameField())
	case w.names[name]:
		return errors.New("it is a duplicate; the first of that name is kept")
	case !utf8.ValidString(item.Raw):
		return errors.New("it is not valid UTF-8")
	}
	// In a catalog a definition lies two levels down.
	if err := rawjson.Check([]byte("[[" + item.Raw + "]]")); err != nil {
		return err
	}
	if d := item.Get("description"); d.Type != gjson.String && d.Type != gjson.Null {
		return errors.New("its description is not a string")
	}
	if w.kind != events.Tool {
		return nil
	}
	schema := item.Get("inputSchema")
	if !mend.TakesObject(schema) {
		return errors.New(`its inputSchema is not a schema of the type "object"`)
	}
	if !w.mirrored {
		return nil
	}
	headers, err := mcpwire.ParamHeaders(schema)
	if err == nil && headers != nil {
		if w.headers == nil {
			w.headers = map[string][]mcpwire.ParamHeader{}
		}
		w.headers[strings.Clone(name)] = headers
	}
	return err
}
