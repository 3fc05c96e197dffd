package catalog

import (
	"context"
	"sync"
	"time"

	"github.com/toolberth/toolberth/events"
)

// pendingWait is how long after its registration a server that has not been tried
// yet is waited for. A server that hangs therefore delays no client for longer.
const pendingWait = 2 * time.Second

// pendingServers are the servers that have not been tried yet.
type pendingServers struct {
	mu     sync.RWMutex
	byName map[string]*pendingServer
}

type pendingServer struct {
	until time.Time
	tried chan struct{}
}

// update takes a server's latest entry, which is nil once it has been removed.
func (p *pendingServers) update(name string, e *entry) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known, pending := p.byName[name], e != nil && e.status.State == events.Pending && !e.status.Listed
	switch {
	case known != nil && !pending:
		close(known.tried)
		delete(p.byName, name)
	case known == nil && pending:
		left := pendingWait
		if !e.status.Since.IsZero() {
			left -= max(time.Since(e.status.Since), 0)
		}
		p.byName[name] = &pendingServer{time.Now().Add(left), make(chan struct{})}
	}
}

// await waits, at most for pendingWait, until the wanted servers have been tried.
func (p *pendingServers) await(ctx context.Context, wanted func(server string) bool) {
	waits := map[string]*pendingServer{}
	p.mu.RLock()
	for name, s := range p.byName {
		if time.Until(s.until) > 0 {
			waits[name] = s
		}
	}
	p.mu.RUnlock()
	for name, s := range waits {
		if !wanted(name) { // which may update the servers, so no lock is held
			continue
		}
		select {
		case <-s.tried:
		case <-time.After(time.Until(s.until)):
		case <-ctx.Done():
			return
		}
	}
}
