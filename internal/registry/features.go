package registry

import "slices"

// features has every key of a spec that the first release does not know, as a path
// in its JSON such as "limits.burst". A spec that sets one needs a worker that names it.
var features []string

// Features returns what this build can enforce, for a worker's heartbeat.
func Features() []string { return slices.Clone(features) }
