package rpc

import (
	"sync"
	"sync/atomic"
)

// maxSpare bounds the goroutines that a crew keeps with nothing to do.
const maxSpare = 64

// crew runs each task at once, on a goroutine that has finished another if there
// is one. A new goroutine would have its stack copied several times on the way
// down to a server.
type crew struct {
	tasks   chan func() // unbuffered, so a send succeeds only to a goroutine that waits
	spare   atomic.Int32
	running sync.WaitGroup
	closing sync.Once
}

func (c *crew) run(task func()) {
	select {
	case c.tasks <- task:
	default:
		c.running.Go(func() {
			for ; task != nil; task = c.next() {
				task()
			}
		})
	}
}

// next returns nil when the goroutine is not needed any more.
func (c *crew) next() func() {
	defer c.spare.Add(-1)
	if c.spare.Add(1) > maxSpare {
		return nil
	}
	return <-c.tasks
}

// close waits for every goroutine. No call of run may overlap or follow it.
func (c *crew) close() {
	c.closing.Do(func() { close(c.tasks) })
	c.running.Wait()
}
