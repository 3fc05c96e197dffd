package config

import "github.com/toolberth/toolberth/events"

// spillOver reads a size, or false, by which an entry undoes the defaults.
func (e *entry) spillOver(f field) int {
	if on, isFlag := truth(f.node); isFlag && !on {
		return 0
	}
	size := e.size(f)
	if size > 0 && size < events.LeastSpillOver {
		e.fail(f, `must be at least 1kB, to leave room for the note on how to read the rest; "40kB" is usual`)
		return 0
	}
	return size
}
