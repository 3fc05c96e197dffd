// Package pace keeps a tenant's lists and searches, which no rate limit counts, from
// taking the processor that other tenants' calls need.
package pace

import (
	"context"
	"sync"
	"time"
)

const (
	// A tenant's work may take burst at once, and after that one part in share of the time.
	burst = 2 * time.Second
	share = 5
	// perMiB is about what it takes to send a MiB of an answer.
	perMiB = 500 * time.Microsecond
)

// Pacer runs one tenant's work, a piece at a time, with its tokens taking turns. The
// zero value is ready.
type Pacer struct {
	mu     sync.Mutex
	lines  map[string]*line // by token, while it has work waiting
	tenant chan struct{}    // has a value while a piece of work has its turn

	paidUntil time.Time // guarded by tenant
}

// line lets one piece of a token's work at a time wait for the tenant's turn.
type line struct {
	front   chan struct{}
	waiting int
}

// Do runs work when its turn has come, or returns ctx's error. Work must not wait for
// anything, and returns the size of the answer that it has made.
func (p *Pacer) Do(ctx context.Context, token string, work func() (bytes int)) error {
	l := p.join(token)
	defer p.leave(token, l)
	for _, turn := range [...]chan struct{}{l.front, p.tenant} {
		select {
		case turn <- struct{}{}:
			defer func() { <-turn }()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if ahead := time.Until(p.paidUntil); ahead > share*burst {
		select {
		case <-time.After(ahead - share*burst):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	began := time.Now()
	size := work()
	// One piece that is slow, such as a first index, is not held against the tenant for long.
	cost := min(time.Since(began)+perMiB*time.Duration(size)>>20, burst/2)
	if p.paidUntil.Before(began) {
		p.paidUntil = began
	}
	p.paidUntil = p.paidUntil.Add(share * cost)
	return nil
}

func (p *Pacer) join(token string) *line {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lines == nil {
		p.lines, p.tenant = map[string]*line{}, make(chan struct{}, 1)
	}
	if p.lines[token] == nil {
		p.lines[token] = &line{front: make(chan struct{}, 1)}
	}
	p.lines[token].waiting++
	return p.lines[token]
}

func (p *Pacer) leave(token string, l *line) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.waiting--
	if l.waiting == 0 {
		delete(p.lines, token)
	}
}
