package private

import (
	"fmt"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestRememberedCatalogsKeepTheirFormat(t *testing.T) {
	goldentest.Pin[remembered](t, "remembered")
}

func TestANewEndpointGetsOnlyACatalogThatAllAgreeOn(t *testing.T) {
	r := remembered{Listings: []listing{{"a", "x"}, {"b", "x"}}}
	for _, c := range [][3]string{{"a", "y", "x"}, {"new", "x", "x"}, {"new", "", "x"}, {"new", "y", ""}} {
		if got := r.likely(c[0], c[1]); got != c[2] {
			t.Errorf("for %s beside the server's own %q: %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

func TestTheOldestListingsAreForgotten(t *testing.T) {
	r := remembered{Catalogs: map[string][]byte{}}
	for i := range 2 * maxRemembered {
		r.add(listing{fmt.Sprint(i), "small"}, []byte("."))
	}
	if len(r.Listings) != maxRemembered || r.Listings[0].Sum != fmt.Sprint(maxRemembered) {
		t.Errorf("it has %v", r.Listings)
	}
	r.add(listing{"last", "large"}, make([]byte, maxMemoryBytes))
	if len(r.Listings) != 1 || len(r.Catalogs) != 1 {
		t.Errorf("beside a catalog that fills it, it has %v", r.Listings)
	}
}
