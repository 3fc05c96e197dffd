package replicas

import (
	"cmp"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// situation is all that a plan is made from.
type situation struct {
	parent   *events.Record
	wanted   events.ReplicaCount
	replicas []*events.Record // by key
	// eligible has the workers that may hold a connection, the best placed first.
	eligible []string
	// unheard reports whether a worker has neither been heard nor given up yet.
	unheard func(worker string) bool
}

// plan is what must change for a server to have its connections, each on another worker.
type plan struct {
	stay []*events.Record
	move []move
	add  []string // workers
	drop []*events.Record
}

type move struct {
	replica *events.Record
	to      string
}

func (p plan) changes() bool { return len(p.move)+len(p.add)+len(p.drop) > 0 }

// makePlan does no I/O. A replica leaves its worker only if it must, since it may hold state or
// long calls. It then moves, and is not made anew, so that its next child is known to have
// replaced another.
func makePlan(s situation) plan {
	var p plan
	var spare []*events.Record
	held := map[string]*events.Record{}
	workers := slices.DeleteFunc(slices.Clone(s.eligible), func(id string) bool { return id == s.parent.Owner })
	for _, r := range s.replicas {
		switch {
		case r.Owner == s.parent.Owner && registry.Serving(r) && !registry.Serving(s.parent):
			// The parent has come to this replica's worker, and has no connection yet.
			p.stay = append(p.stay, r)
		case held[r.Owner] != nil:
			spare = append(spare, r)
		case slices.Contains(workers, r.Owner):
			held[r.Owner] = r
		case r.Owner != "" && s.unheard(r.Owner):
			held[r.Owner], workers = r, slices.Insert(workers, 0, r.Owner)
		default:
			spare = append(spare, r)
		}
	}
	slices.SortStableFunc(workers, func(a, b string) int { return cmp.Compare(worth(held[b]), worth(held[a])) })
	others := min(int(min(s.wanted, events.MaxReplicas))-1, len(workers))
	for _, worker := range workers[others:] {
		if r := held[worker]; r != nil {
			spare = append(spare, r)
		}
	}
	for _, worker := range workers[:others] {
		switch {
		case held[worker] != nil:
			p.stay = append(p.stay, held[worker])
		case len(spare) > 0:
			p.move, spare = append(p.move, move{spare[0], worker}), spare[1:]
		default:
			p.add = append(p.add, worker)
		}
	}
	p.drop = spare
	return p
}

// worth orders workers by what would be lost in taking their replica, if any, away.
func worth(r *events.Record) int {
	switch {
	case r == nil:
		return 0
	case !registry.Serving(r):
		return 1
	}
	return 2
}
