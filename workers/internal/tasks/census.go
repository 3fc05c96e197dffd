package tasks

import "github.com/toolberth/toolberth/events"

// Census sums up the tasks of the whole fleet, as one worker sees them.
type Census struct {
	States map[events.TaskState]float64
	// Bytes is what they count for. New tasks are refused at Limit.
	Bytes, Limit int64
}

// Census counts the tasks that are in the store.
func (s *Service) Census() Census {
	c, u := Census{States: map[events.TaskState]float64{}}, s.keeper.usage
	for _, r := range s.keeper.mirror.all() {
		c.States[r.State]++
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	c.Bytes, c.Limit = u.all.bytes, u.limit/8*forNew.all
	return c
}
