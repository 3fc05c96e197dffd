package upstream

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/toolberth/toolberth/events"
)

var listSeed = maphash.MakeSeed()

// announcements tells whether a listing has found a change that the change stream
// should have announced, which is the only sign that an idle stream is dead.
type announcements struct {
	// count counts the calls of OnChange. A stream that reopens is one, so a server
	// whose list differs each time has its stream reopened once a poll at most.
	count atomic.Uint64
	// listings counts those that have begun.
	listings atomic.Uint64

	mu sync.Mutex
	// listed is set once there is a listing, with its sum and the count at its start.
	listed      bool
	sum, before uint64
}

// counting returns an OnChange that counts, and calls next if there is one.
func (a *announcements) counting(next func()) func() {
	return func() {
		a.count.Add(1)
		if next != nil {
			next()
		}
	}
}

// begin is called as a listing begins, and returns the count for missed.
func (a *announcements) begin() uint64 {
	a.listings.Add(1)
	return a.count.Load()
}

// missed is given each listing, with the count at its start.
func (a *announcements) missed(catalog *events.Catalog, server *profile, before uint64) bool {
	var sum uint64 // the order of a list is no change
	for _, l := range append([]list{toolList}, otherLists...) {
		if !server.declares(l.capability + ".listChanged") {
			continue
		}
		for _, definition := range *catalog.Of(l.kind) {
			sum += maphash.String(listSeed, string(definition.JSON))
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	missed := a.listed && sum != a.sum && a.count.Load() == a.before
	a.listed, a.sum, a.before = true, sum, before
	return missed
}
