package replicas

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestAnyPlanLeavesTheWantedConnectionsOnDifferentWorkers(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	states := []events.State{events.Ready, events.Reconnecting}
	for range 2000 {
		s := situation{wanted: events.ReplicaCount(1 + random.IntN(6)), unheard: func(string) bool { return false }}
		for _, i := range random.Perm(6)[:1+random.IntN(5)] {
			s.eligible = append(s.eligible, fmt.Sprint("w", i))
		}
		s.parent = &events.Record{Owner: s.eligible[random.IntN(len(s.eligible))], State: events.Ready}
		placed := map[string]bool{}
		for range random.IntN(6) {
			r := &events.Record{Owner: fmt.Sprint("w", random.IntN(7)), State: states[random.IntN(2)]}
			s.replicas = append(s.replicas, r)
			if r.Owner != s.parent.Owner && slices.Contains(s.eligible, r.Owner) {
				placed[r.Owner] = true
			}
		}

		p, want := makePlan(s), min(int(s.wanted), len(s.eligible))
		after := slices.Clone(p.stay)
		for _, m := range p.move {
			after = append(after, &events.Record{Owner: m.to, State: events.Pending})
		}
		for _, worker := range p.add {
			after = append(after, &events.Record{Owner: worker, State: events.Pending})
		}
		on := map[string]bool{s.parent.Owner: true}
		for _, r := range after {
			on[r.Owner] = slices.Contains(s.eligible, r.Owner)
			if !on[r.Owner] {
				t.Fatalf("%+v puts a replica on %s", s, r.Owner)
			}
		}
		switch {
		case len(on) != want || len(after) != want-1:
			t.Fatalf("%+v gives %d replicas, on %v", s, len(after), on)
		case len(p.stay)+len(p.move)+len(p.drop) != len(s.replicas), len(p.add) > 0 && len(p.drop) > 0:
			t.Fatalf("%+v loses track of a record: %+v", s, p)
		case len(p.stay) != min(len(placed), want-1):
			t.Fatalf("%+v moves a replica that could stay: %+v", s, p)
		}
		if s.replicas = after; makePlan(s).changes() {
			t.Fatalf("%+v is not settled after its plan", s)
		}
	}
}

func TestAReplicaStaysUntilItsWorkerIsGivenUpOrTheParentServesThere(t *testing.T) {
	t.Parallel()
	s := situation{
		parent: &events.Record{Owner: "a", State: events.Reconnecting}, wanted: 2, eligible: []string{"b", "a"},
		replicas: []*events.Record{{Owner: "a", State: events.Ready}, {Owner: "c", State: events.Ready}},
		unheard:  func(worker string) bool { return worker == "c" },
	}
	if p := makePlan(s); p.changes() {
		t.Errorf("the plan is %+v", p)
	}
	s.parent.State = events.Ready
	if p := makePlan(s); len(p.stay) != 1 || len(p.drop) != 1 || p.drop[0].Owner != "a" {
		t.Errorf("the plan is %+v", p)
	}
}
