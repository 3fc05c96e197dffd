package catalog

import (
	"testing"

	"github.com/toolberth/toolberth/events"
)

// FuzzCursorAndURI checks that names of any bytes survive a cursor and a URI.
func FuzzCursorAndURI(f *testing.F) {
	f.Add("a \"b\"/\n", "file:///x y\\\xff")
	f.Fuzz(func(t *testing.T, server, own string) {
		splitURI(own)
		lists := []*list{newList(server, []item{{own: own, json: "1"}, {own: own + "x", json: "2"}})}
		View{}.page(Prompts, lists, own, 1)
		if events.CheckName(server) != nil {
			return
		}
		if s, o, ok := splitURI(uriPrefix(server) + own); !ok || s != server || o != own {
			t.Fatalf("the URI splits into %q and %q", s, o)
		}
		_, cursor, _ := View{}.page(Prompts, lists, "", 1)
		if page, next, ok := (View{}).page(Prompts, lists, cursor, 1); !ok || page != "2" || next != "" {
			t.Fatalf("the second page is %q, %q, %v", page, next, ok)
		}
	})
}
