package upstream

import (
	"context"
	"sync"
)

// Caps on the notifications that wait for one slow caller, and on its questions.
const maxQueued, maxQueuedBytes = 1024, 4 << 20

type notification struct {
	method string
	params []byte
}

// callbacks sees to it that a call's OnNotify runs in order, and that neither it nor
// OnAsk runs after the call has returned.
type callbacks struct {
	onNotify func(method string, params []byte)
	// running counts the goroutines that may be in one of the call's functions.
	running sync.WaitGroup

	mu           sync.Mutex
	finished     bool
	queue        []notification
	queueBytes   int
	draining     bool
	endQuestions []context.CancelFunc
}

// notify passes a notification to the caller. The reader of the call's own stream
// may be held up by that caller; the reader of a shared one hands the work on.
func (c *callbacks) notify(n notification, ownStream bool) {
	c.mu.Lock()
	if c.finished {
		c.mu.Unlock()
		return
	}
	c.queue, c.queueBytes = append(c.queue, n), c.queueBytes+len(n.params)
	for len(c.queue) > maxQueued || c.queueBytes > maxQueuedBytes && len(c.queue) > 1 {
		c.popLocked()
	}
	start := !c.draining
	c.draining = true
	if start && !ownStream {
		c.running.Go(c.drain)
	}
	c.mu.Unlock()
	if start && ownStream {
		c.drain()
	}
}

func (c *callbacks) popLocked() notification {
	n := c.queue[0]
	c.queue[0] = notification{}
	c.queue, c.queueBytes = c.queue[1:], c.queueBytes-len(n.params)
	return n
}

func (c *callbacks) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.queue) > 0 {
		n := c.popLocked()
		c.mu.Unlock()
		c.onNotify(n.method, n.params)
		c.mu.Lock()
	}
	c.draining = false
}

// beginQuestion reports whether the caller may still be asked. If so, endQuestion
// must follow, and cancel is called when the call is over.
func (c *callbacks) beginQuestion(cancel context.CancelFunc) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished || len(c.endQuestions) >= maxQueued {
		return false
	}
	c.endQuestions = append(c.endQuestions, cancel)
	c.running.Add(1)
	return true
}

func (c *callbacks) endQuestion() { c.running.Done() }

// finish returns when no callback runs or ever will. Notifications that came before
// the answer are delivered first, for as long as the caller waits.
func (c *callbacks) finish(ctx context.Context) {
	c.mu.Lock()
	c.finished = true
	backlog := len(c.queue) > 0
	c.mu.Unlock()
	for _, cancel := range c.endQuestions {
		cancel()
	}
	if backlog {
		defer context.AfterFunc(ctx, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.queue = nil
		})()
	}
	c.running.Wait()
}
