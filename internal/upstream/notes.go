package upstream

import "context"

// Caps on the notifications that wait for one slow caller.
const maxNotes, maxNoteBytes = 1024, 4 << 20

type note struct {
	method string
	params []byte
}

// notify passes a notification to x's caller. The reader of x's own stream may
// be held up by that caller; the reader of a shared one hands the work on.
func (x *exchange) notify(n note, ownStream bool) {
	x.mu.Lock()
	if x.finished {
		x.mu.Unlock()
		return
	}
	x.notes, x.noteSize = append(x.notes, n), x.noteSize+len(n.params)
	for len(x.notes) > maxNotes || x.noteSize > maxNoteBytes && len(x.notes) > 1 {
		x.popLocked()
	}
	start := !x.draining
	if x.draining = true; start && !ownStream {
		x.callbacks.Go(x.drain)
	}
	x.mu.Unlock()
	if start && ownStream {
		x.drain()
	}
}

func (x *exchange) popLocked() note {
	n := x.notes[0]
	x.notes[0] = note{}
	x.notes, x.noteSize = x.notes[1:], x.noteSize-len(n.params)
	return n
}

func (x *exchange) drain() {
	x.mu.Lock()
	defer x.mu.Unlock()
	for len(x.notes) > 0 {
		n := x.popLocked()
		x.mu.Unlock()
		x.call.OnNotify(n.method, n.params)
		x.mu.Lock()
	}
	x.draining = false
}

// finish returns when no callback of x runs or ever will. Notifications that came
// before the answer are delivered first, for as long as the caller waits.
func (x *exchange) finish(ctx context.Context) {
	x.mu.Lock()
	x.finished = true
	backlog := len(x.notes) > 0
	x.mu.Unlock()
	for _, end := range x.endAsks {
		end()
	}
	if backlog {
		defer context.AfterFunc(ctx, func() {
			x.mu.Lock()
			defer x.mu.Unlock()
			x.notes = nil
		})()
	}
	x.callbacks.Wait()
}
