package registry

import (
	"testing"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
)

func TestOnlyARenewalKeepsTheCatalogAndWhatIsHeld(t *testing.T) {
	t.Parallel()
	key, err := seal.Parse(seal.Generate())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		before, after, url string
		kept               bool
	}{
		{"a", "a", "http://one/?key=2", true},
		{"a", "b", "http://one/?key=2", false},
		{"", "", "http://one/?key=2", false},
		{"a", "a", "http://two/?key=2", false},
	} {
		r := Successor(nil, "default", "s", 0)
		Register(key, r, events.Spec{Name: "s", Hold: true, Recipe: c.before, Endpoint: events.Endpoint{URL: "http://one/?key=1"}}, "", time.Now())
		r.Catalog, r.Held, r.Approved = &events.Manifest{}, map[string]events.Manifest{"": {}}, map[string]events.Manifest{"": {}}
		identity := r.Identity
		Register(key, r, events.Spec{Name: "s", Hold: true, Recipe: c.after, Endpoint: events.Endpoint{URL: c.url}}, "", time.Now())
		if r.Stale() != c.kept || (r.Held != nil) != c.kept || r.Approved == nil || r.Identity == identity {
			t.Errorf("%+v: %+v", c, r)
		}
	}
}
