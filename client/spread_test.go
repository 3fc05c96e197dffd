package client

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
)

func TestACallThatFindsEveryReplicaBusyWaitsAtTheLeastBusy(t *testing.T) {
	t.Parallel()
	// Worker d is gone, and at e this client has more calls of its own than any other reports.
	loads, own := map[string]int{"a": 3, "b": 2, "c": 4}, map[events.Key]int{"e": 5}
	for range 50 {
		var places []rpc.Place
		for _, worker := range []string{"a", "b", "c", "d", "e"} {
			places = append(places, rpc.Place{Key: events.Key(worker), Owner: worker})
		}
		rt := newRoute(places, nil, func(worker string) bool { return worker == "c" })
		var asked []string
		to, ifFree, _ := rt.next(own)
		for ; ifFree; to, ifFree, _ = rt.next(own) {
			asked = append(asked, to.Owner)
			if load := loads[to.Owner]; load > 0 {
				rt.noteBusy(to, load)
			} else {
				rt.skip(to)
			}
		}
		if to.Owner != "b" || len(asked) != 4 || asked[0] != "c" {
			t.Fatalf("it asked %v, and waited at %s", asked, to.Owner)
		}
	}
}
