package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
)

// syncWait bounds the wait for a mirror that is behind the store.
const syncWait = time.Second

// Marks sums up the tools, prompts and resources of a view. Every gateway that has the same
// definitions gives the same marks, so one can tell what changed since another looked.
type Marks [Resources + 1]uint64

// sums has the digests of one server's definitions. They are added up, so order is no change.
type sums struct {
	all   Marks
	tools []uint64 // in the catalog's order
}

func digest(parts ...string) uint64 {
	h := sha256.New()
	for _, part := range parts {
		fmt.Fprint(h, len(part), ":", part)
	}
	return binary.BigEndian.Uint64(h.Sum(nil))
}

func (d *definitions) sum() *sums {
	if s := d.sums.Load(); s != nil {
		return s
	}
	s, catalog := new(sums), d.catalog()
	for k := range kinds {
		for _, def := range *catalog.Of(kinds[k].stored) {
			parts := []string{d.server, string(def.JSON)}
			if kinds[k].stored == events.Tool {
				parts = append(parts, d.view.Rename[def.Name], d.view.Describe[def.Name])
			}
			sum := digest(parts...)
			s.all[min(Kind(k), Resources)] += sum // templates change with the resources
			if kinds[k].stored == events.Tool {
				s.tools = append(s.tools, sum)
			}
		}
	}
	d.sums.Store(s)
	return s
}

// Marks returns the marks of the lists that a listener hears of, as they are now.
func (l *Listener) Marks(ctx context.Context) (marks Marks) {
	v := l.view
	for _, e := range v.servers(ctx) {
		s := e.sum()
		marks[Prompts] += s.all[Prompts]
		marks[Resources] += s.all[Resources]
		if e.spills() {
			marks[Tools] += digest(e.server, "spillOver")
		}
		if e.fleets != nil {
			marks[Tools] += digest(e.fleets...)
		}
		switch {
		case !l.wanted[Tools]:
		case !v.filtersTools():
			marks[Tools] += s.all[Tools]
		default:
			for i, tool := range e.catalog().Tools {
				if v.shows(Tools, e.server, tool.Name) {
					marks[Tools] += s.tools[i]
				}
			}
		}
	}
	return marks
}

// syncer has requests that arrive together share one look at the store.
type syncer struct {
	mu    sync.Mutex
	began time.Time
}

// Sync waits briefly until the view has every change that the store has now. Another
// gateway's mirror may be ahead of this one's, and have told the client of a change.
func (v View) Sync(ctx context.Context) {
	for _, set := range v.Caller.Toolsets() {
		set.Sync(ctx)
	}
	asked, s := time.Now(), &v.tenant.syncer
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.began.After(asked) {
		return
	}
	s.began = time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), syncWait)
	defer cancel()
	_ = v.tenant.client.Sync(ctx) // what the mirror has is the next best
}
