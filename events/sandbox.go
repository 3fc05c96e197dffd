package events

import "strings"

// Sandbox confines a child. Beside what is listed, it reads system folders and its own
// program, and has a private home. Paths are absolute, and are files or folders on the worker.
type Sandbox struct {
	Read []string `json:"read,omitempty"`
	// Write has what it may both read and change.
	Write []string `json:"write,omitempty"`
	// DenyRead and DenyWrite are left out of those. What cannot be read cannot be changed.
	DenyRead  []string `json:"denyRead,omitempty"`
	DenyWrite []string `json:"denyWrite,omitempty"`
	Network   bool     `json:"network,omitempty"`
}

// String says on one line what the sandbox allows.
func (s *Sandbox) String() string {
	var parts []string
	add := func(verb string, paths []string) {
		if len(paths) > 0 {
			parts = append(parts, verb+" "+strings.Join(paths, " "))
		}
	}
	add("reads", s.Read)
	add("writes", s.Write)
	add("never reads", s.DenyRead)
	add("never writes", s.DenyWrite)
	if s.Network {
		return strings.Join(append(parts, "has the network"), ", ")
	}
	return strings.Join(append(parts, "no network"), ", ")
}
