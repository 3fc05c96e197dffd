package session

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/telemetry/logthrottle"
)

// Options configure a [Table]. All are required.
type Options struct {
	Key     *seal.Key
	Records link.Records
	Peers   link.Peers
	// Places is the gateway's limit. A session takes one where it is watched.
	Places *Places
	// Idle ends a session that no gateway has had a request or a stream of for so long.
	Idle time.Duration
	// Go runs a goroutine that the gateway waits for, unless the gateway has closed.
	Go     func(func()) bool
	Logger *slog.Logger
}

// Table has a gateway's copies of the sessions that it has met. Each stays until its
// session or its token ends, so the places of all the gateways bound them.
type Table struct {
	key     *seal.Key
	records link.Records
	peers   link.Peers
	places  *Places
	idle    time.Duration
	start   func(func()) bool
	log     *slog.Logger

	// failing says that the store's last write failed.
	failing  atomic.Bool
	failures logthrottle.Throttle

	mu sync.RWMutex
	// byID has the sessions that are ready for requests, and byName also those being read.
	byID, byName map[string]*Session
	// ending has the names of ended sessions whose records are yet to be deleted.
	ending map[string]bool
}

// NewTable returns an empty table. It needs [Table.Run].
func NewTable(o Options) *Table {
	t := &Table{
		key: o.Key, records: o.Records, peers: o.Peers, places: o.Places, idle: o.Idle, start: o.Go, log: o.Logger,
		byID: map[string]*Session{}, byName: map[string]*Session{}, ending: map[string]bool{},
	}
	t.peers.Handle(topicNews, t.hear)
	t.peers.Handle(topicAnswer, t.hearAnswer)
	return t
}

// New returns a session for [Table.Initialize]. It ends with token at the latest.
func (t *Table) New(token context.Context, v catalog.View, search bool) *Session {
	s := newSession(token, v, search, rand.Text(), t.peers.ID())
	s.record.makes, s.record.breaks = true, t.peers.Breaks()
	return s
}

// Initialize begins a session with a client that has declared those capabilities. From here
// on changes are kept for the client, though its stream may open only later.
func (t *Table) Initialize(ctx context.Context, s *Session, version string, declared gjson.Result) error {
	if s.Initialized() {
		return ErrInitialized
	}
	s.edit(func(r *record) { r.Used = time.Now() })
	w, err := t.watchOf(s)
	if err != nil {
		s.end()
		return err
	}
	capabilities := answerable(declared)
	s.mu.Lock()
	s.version, s.capabilities = version, capabilities
	s.mu.Unlock()
	if !s.shared() {
		return nil
	}
	told := w.listener.Marks(ctx)
	id := sealID(t.key, s.owner, identity{Name: s.name, Version: version, Capabilities: events.Raw(capabilities)})
	s.edit(func(r *record) { r.ID, r.Told = digest(id), told })
	t.mu.Lock()
	t.addLocked(s)
	s.id, t.byID[id] = id, s
	t.mu.Unlock()
	t.save(ctx, s)
	return nil
}

// ready reports whether a copy serves requests.
func (t *Table) ready(s *Session) bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byID[s.id] == s && s.ctx.Err() == nil
}

func (t *Table) addLocked(s *Session) {
	t.byName[s.name] = s
	context.AfterFunc(s.ctx, func() { t.drop(s) })
}

// drop ends a session on this gateway alone.
func (t *Table) drop(s *Session) {
	s.end()
	if w := s.watch.Load(); w != nil {
		w.stop()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName[s.name] == s {
		delete(t.byName, s.name)
	}
	if t.byID[s.id] == s {
		delete(t.byID, s.id)
	}
}

func (t *Table) named(name string) *Session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.byName[name]
}

// Known returns the owner's session with that ID if this gateway has met it, and else nil.
func (t *Table) Known(id string, o Owner) *Session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if s := t.byID[id]; s != nil && s.owner == o && s.ctx.Err() == nil {
		return s
	}
	return nil
}

// Load returns the session with that ID, whichever gateway began it. It ends with token at
// the latest. Any error but ErrUnknown says that there is no telling just now.
func (t *Table) Load(token context.Context, id string, v catalog.View, search bool) (*Session, error) {
	i, err := t.identify(token, OwnerOf(v, search), id)
	if err != nil {
		return nil, err
	}
	for token.Err() == nil {
		t.mu.Lock()
		ended, s := t.ending[i.Name], t.byName[i.Name]
		if !ended && (s == nil || s.ctx.Err() != nil) {
			// It is listed before it is read, so that it misses no news.
			s = newSession(token, v, search, i.Name, t.peers.ID())
			s.version, s.capabilities, s.id = i.Version, string(i.Capabilities), id
			t.addLocked(s)
		}
		t.mu.Unlock()
		if ended {
			return nil, ErrUnknown
		}
		if err := t.withStore(token, s, t.fetch); !errors.Is(err, errDropped) {
			return s, err
		}
	}
	return nil, errors.New("the gateway is stopping, or the token has ended")
}

// errDropped is a copy that went while it was being read, which says nothing of its session.
var errDropped = errors.New("the copy was dropped")

// fetch makes a copy ready for requests, or drops it.
func (t *Table) fetch(ctx context.Context, s *Session) error {
	if s.ctx.Err() != nil {
		return errDropped
	} else if t.ready(s) {
		return nil
	}
	err := t.expire(ctx, s)
	// The gateway that began it may not have been able to store it yet.
	if err != nil && !errors.Is(err, ErrUnknown) && t.borrow(context.WithoutCancel(ctx), s) {
		missing := errors.Is(err, errNotStored)
		err = nil
		if missing && s.versions().seq != 0 { // it has been stored since, or the lender missed its end
			err = t.read(ctx, s)
		}
	}
	if err != nil {
		t.drop(s)
		if errors.Is(err, errNotStored) {
			return ErrUnknown
		}
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if s.ctx.Err() != nil {
		return errDropped
	}
	t.byID[s.id] = s
	return nil
}

// End ends a session on every gateway, for good.
func (t *Table) End(ctx context.Context, s *Session) {
	stored := t.retire(s)
	erased := stored && !t.failing.Load() && t.erase(ctx, s.name) == nil
	t.tell(ctx, news{Kind: newsEnded, Session: s.name, Stored: stored, Erased: erased})
}

// retire drops a session. If it may have a record, it reports that and has the sweep delete it.
func (t *Table) retire(s *Session) (stored bool) {
	s.end() // before the look, so that no write begins after it
	if v := s.versions(); v.seq != 0 || v.tried {
		stored = true
		t.mu.Lock()
		t.ending[s.name] = true
		t.mu.Unlock()
	}
	t.drop(s)
	return stored
}

// SetLogLevel sets the least level of the log messages that the client gets.
func (t *Table) SetLogLevel(ctx context.Context, s *Session, level string) {
	s.edit(func(r *record) { r.LogLevel = level })
	t.publish(ctx, s)
}
