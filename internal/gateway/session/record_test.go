package session

import (
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
)

func TestChangesOnTwoGatewaysBothLast(t *testing.T) {
	of := func(uris ...string) (resources []catalog.Resource) {
		for _, uri := range uris {
			resources = append(resources, catalog.Resource{URI: uri})
		}
		return resources
	}
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	base := record{Used: at(1), LogLevel: "info", Subscriptions: of("a", "b", "c"), Told: catalog.Marks{1, 1, 1}}
	one := record{Used: at(3), LogLevel: "info", Subscriptions: of("b", "c", "d", "f"), Told: catalog.Marks{2, 1, 1}}
	two := record{Used: at(2), LogLevel: "debug", Subscriptions: of("a", "c", "e", "f"), Told: catalog.Marks{1, 3, 1}}
	want := record{Used: at(3), LogLevel: "debug", Subscriptions: of("c", "d", "e", "f"), Told: catalog.Marks{2, 3, 1}}
	for _, got := range []record{rebase(base, one, two), rebase(base, two, one), rebase(base, one, want)} {
		if !got.equal(want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
