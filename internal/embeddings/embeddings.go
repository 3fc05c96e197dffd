// Package embeddings gives search the meaning of queries and tools, from an OpenAI-compatible endpoint.
//
//	endpoint.go  speaks to the endpoint, and health.go keeps searches from one that fails
//	queue.go     has the jobs that catalog-updated events, a timer and searches ask for
//	job.go       runs one: under the fleet's lease, it has batch.go embed what the store lacks
//	mirror.go    has a tenant's vectors in memory, from its first search on
//
// The jobs stay in the process, since only some of a fleet's processes have the endpoint,
// and every worker would take them from the jobs stream.
package embeddings

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/search"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

// KeyVariable is the environment variable that has the endpoint's API key.
const KeyVariable = "TOOLBERTH_EMBEDDINGS_KEY"

// reviewInterval is the time between jobs over every catalog, which also collect garbage.
const reviewInterval = time.Hour

// Service is a process's [search.Meaning].
type Service struct {
	store   *store.Store
	log     *slog.Logger
	health  *health
	queue   *queue
	mirrors *mirrors
	runner  *runner

	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	running sync.WaitGroup
}

// New returns a service that embeds no tool before Start or CatchUp. Call Close when done.
func New(e *Endpoint, s *store.Store, log *slog.Logger) *Service {
	v := &Service{store: s, log: log, health: newHealth(e, log), queue: newQueue()}
	v.ctx, v.stop = context.WithCancel(context.Background())
	v.mirrors = newMirrors(func(tenant string, m *mirror) {
		v.running.Go(func() { m.follow(v.ctx, s.Bodies.Vectors(tenant, e.model)) })
	})
	batcher := &batcher{health: v.health, refused: map[search.Digest]time.Time{}}
	v.runner = &runner{id: rand.Text(), store: s, batcher: batcher, mirrors: v.mirrors, log: log, keep: reviewInterval}
	return v
}

// Start keeps one tenant's tools embedded, or with "" every tenant's.
func (v *Service) Start(tenant string) {
	servers := "*.*"
	if tenant != "" {
		servers = events.Token(tenant) + ".*"
	}
	since := time.Now().Add(-time.Minute) // the store has a clock of its own
	v.running.Go(func() { v.health.run(v.ctx) })
	v.running.Go(func() { v.followEvents(v.ctx, servers, since) })
	v.running.Go(func() { v.review(v.ctx, servers) })
	v.running.Go(func() { v.work(v.ctx) })
}

// CatchUp embeds what a tenant lacks, for a process that searches once. It logs what fails.
func (v *Service) CatchUp(ctx context.Context, tenant string) {
	if !v.health.wake(ctx) {
		return
	}
	j := &job{tenant: tenant, whole: true}
	err := v.runner.run(ctx, j)
	for pace := store.Backoff(ctx); errors.Is(err, store.ErrConflict) && store.Pause(pace); {
		err = v.runner.run(ctx, j)
	}
	if err != nil && !errors.Is(err, errAway) {
		v.log.Warn("not every tool is embedded yet", "error", err)
	}
	v.mirrors.of(tenant).await(ctx, batchTimeout)
}

// Close stops the service, once the last search has ended.
func (v *Service) Close() {
	v.stop()
	v.mirrors.close()
	v.running.Wait()
	v.health.endpoint.client.CloseIdleConnections()
}

// OfQuery implements [search.Meaning].
func (v *Service) OfQuery(ctx context.Context, tenant, query string) *search.Vector {
	m, text := v.mirrors.of(tenant), search.Embeddable(query)
	if text == "" {
		return nil
	}
	vector := v.health.embedQuery(ctx, text)
	if vector == nil || !m.await(ctx, queryTimeout) {
		return nil
	}
	return vector
}

// OfTools implements [search.Meaning]. It asks for the vectors that it lacks: no event tells
// of a caller's own catalog, of a new description in a config, or of a model that has changed its size.
func (v *Service) OfTools(tenant string, texts []search.Text, query *search.Vector, private bool) []*search.Vector {
	vectors, lacking := v.mirrors.of(tenant).get(texts, query)
	if lacking != nil {
		v.queue.add(tenant, func(j *job) { j.want(lacking, query, private) })
	}
	return vectors
}

// followEvents turns each catalog-updated event into a job.
func (v *Service) followEvents(ctx context.Context, servers string, since time.Time) {
	tail := store.Tail{Filter: servers + "." + string(events.CatalogUpdated), Since: since}
	_ = v.store.Events.Tail(ctx, tail, func(m store.Message) bool { // it ends only with ctx
		key := strings.TrimSuffix(strings.TrimPrefix(m.Subject, v.store.Events.Subject("")), "."+string(events.CatalogUpdated))
		if tenant, ok := tenantOf(key); ok {
			v.queue.add(tenant, func(j *job) { j.servers[events.Key(key)] = true })
		}
		return true
	})
}

// review asks for a job over all of each tenant's catalogs, now and after each interval.
func (v *Service) review(ctx context.Context, servers string) {
	for {
		var keys []string
		_ = store.Retry(ctx, func() (err error) { // it fails only with ctx
			attempt, cancel := context.WithTimeout(ctx, probeTimeout)
			defer cancel()
			keys, err = v.store.Records.Keys(attempt, servers)
			return err
		})
		for _, key := range keys {
			if tenant, ok := tenantOf(key); ok {
				v.queue.add(tenant, func(j *job) { j.whole = true })
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(reviewInterval):
		}
	}
}

// tenantOf returns the tenant of a registered server's key.
func tenantOf(key string) (string, bool) {
	token, _, _ := strings.Cut(key, ".")
	tenant, err := events.ParseToken(token)
	return tenant, err == nil && !events.Key(key).Private()
}

// work runs the jobs until ctx ends, and puts back those that fail.
func (v *Service) work(ctx context.Context) {
	var failures logthrottle.Throttle
	for pace := retries(ctx); ctx.Err() == nil; {
		failed := false
		for _, j := range v.queue.take(ctx) {
			err := v.runner.run(ctx, j)
			if err == nil {
				continue
			}
			failed = true
			v.queue.add(j.tenant, j.addTo)
			if ctx.Err() == nil && !errors.Is(err, errAway) && !errors.Is(err, store.ErrConflict) {
				v.log.Log(ctx, failures.Level(time.Minute), "embedding tools failed, and will be tried again", "tenant", j.tenant, "error", err)
			}
		}
		if failed {
			store.Pause(pace)
		} else {
			pace.Reset()
		}
	}
}
