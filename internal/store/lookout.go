package store

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
)

// fewTenants is how many tenants' consumers check themselves before a lookout is worth its own.
const fewTenants = 16

// Lookout stands in for the heartbeats of many tenants' consumers of one [Store]. It hears
// which tenant each write of a record is for, but not its value, and raises the alarm of a read
// that has not had that write a moment later. Records still come through each tenant's own consumer.
type Lookout struct {
	records Records
	ctx     context.Context // ends with Close
	stop    context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	started bool
	loud    int                     // the reads that have their own heartbeats
	quiet   map[string][]*quietRead // by the tenant's token
}

// StartLookout gives the store a lookout, which costs nothing until many tenants are
// followed. That must happen only where the login may read every tenant. Call Close when done.
func (k Records) StartLookout() *Lookout {
	l := &Lookout{records: k, quiet: map[string][]*quietRead{}}
	l.ctx, l.stop = context.WithCancel(context.Background())
	k.lookout.Store(l)
	return l
}

// Close has the reads that relied on it start over.
func (l *Lookout) Close() {
	l.records.lookout.CompareAndSwap(l, nil)
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.running.Wait()
	l.alarmAll()
}

// enter counts one read of a tenant's records, until its leave.
func (l *Lookout) enter(tenant string) *quietRead {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	q := &quietRead{lookout: l, tenant: tenant}
	if l.loud < fewTenants || l.ctx.Err() != nil {
		l.loud++
		return q
	}
	q.alarm, q.raise = context.WithCancel(context.Background())
	l.quiet[tenant], q.relies = append(l.quiet[tenant], q), true
	if !l.started {
		l.started = true
		l.running.Go(l.run)
	}
	return q
}

func (l *Lookout) leave(q *quietRead) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !q.relies {
		l.loud--
		return
	}
	if q.check != nil {
		q.check.Stop()
	}
	l.quiet[q.tenant] = slices.DeleteFunc(l.quiet[q.tenant], func(other *quietRead) bool { return other == q })
	if len(l.quiet[q.tenant]) == 0 {
		delete(l.quiet, q.tenant)
	}
}

// run hears the writes. For any time in which it did not, every read must check for itself.
func (l *Lookout) run() {
	config := jetstream.ConsumerConfig{FilterSubject: l.records.Subject(">"), DeliverPolicy: jetstream.DeliverNewPolicy, HeadersOnly: true}
	for pace := Backoff(l.ctx); ; {
		hearing := false
		_ = l.records.stream.consume(l.ctx, config, nil, l.written, func() { // it is tried again, whatever broke it
			if !hearing {
				hearing = true
				pace.Reset()
				l.alarmAll()
			}
		})
		l.alarmAll()
		if !Pause(pace) {
			return
		}
	}
}

func (l *Lookout) written(m Message) bool {
	tenant, _, _ := strings.Cut(l.records.entry(m).Key, ".")
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, q := range l.quiet[tenant] {
		q.expectLocked(m.Seq)
	}
	return true
}

func (l *Lookout) alarmAll() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, reads := range l.quiet {
		for _, q := range reads {
			q.raise()
		}
	}
}
