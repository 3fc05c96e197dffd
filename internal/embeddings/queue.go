package embeddings

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/wake"
)

// maxWanted bounds each kind of text that searches ask one job for. A later search asks for the rest.
const maxWanted = 4096

type texts = map[search.Digest]search.Text

// job is what is due for one tenant.
type job struct {
	tenant string
	// whole asks for every catalog, and servers for some.
	whole   bool
	servers map[events.Key]bool
	// wanted and private are what searches lacked, to compare with queries like this one.
	wanted, private texts
	like            *search.Vector
}

func (j *job) want(lacking []search.Text, like *search.Vector, private bool) {
	into := j.wanted
	if private {
		into = j.private
	}
	for _, text := range lacking[:min(len(lacking), max(maxWanted-len(into), 0))] {
		into[text.Digest] = text
	}
	j.like = like
}

// addTo makes a later job do this one's work too. Searches ask again for theirs.
func (j *job) addTo(later *job) {
	later.whole = later.whole || j.whole
	maps.Copy(later.servers, j.servers)
}

// queue has at most one job for each tenant.
type queue struct {
	mu    sync.Mutex
	jobs  map[string]*job
	added wake.Signal
}

func newQueue() *queue { return &queue{jobs: map[string]*job{}, added: wake.NewSignal()} }

// add has change add to the tenant's job.
func (q *queue) add(tenant string, change func(*job)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.jobs[tenant] == nil {
		q.jobs[tenant] = &job{tenant: tenant, servers: map[events.Key]bool{}, wanted: texts{}, private: texts{}}
	}
	change(q.jobs[tenant])
	q.added.Raise()
}

// take waits for jobs until ctx ends.
func (q *queue) take(ctx context.Context) []*job {
	select {
	case <-ctx.Done():
		return nil
	case <-q.added:
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	defer clear(q.jobs)
	return slices.Collect(maps.Values(q.jobs))
}
