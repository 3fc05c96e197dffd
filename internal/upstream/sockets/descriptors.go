package sockets

import (
	"maps"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// poolsInUse has each *Pool that has a user. No other has idle sockets.
var poolsInUse = struct {
	sync.Mutex
	users map[*Pool]int
}{users: map[*Pool]int{}}

// Sockets left idle by a burst of calls must not keep a child from starting.
func init() { descriptors.Process.OnShortage(CloseAllIdle) }

// CloseAllIdle closes the idle sockets of every pool.
func CloseAllIdle() {
	poolsInUse.Lock()
	pools := slices.Collect(maps.Keys(poolsInUse.users))
	poolsInUse.Unlock()
	for _, p := range pools {
		p.CloseIdle()
	}
}

// addUsers changes the number of the pool's users, and returns it.
func (p *Pool) addUsers(n int) int {
	poolsInUse.Lock()
	defer poolsInUse.Unlock()
	if poolsInUse.users[p] += n; poolsInUse.users[p] == 0 {
		delete(poolsInUse.users, p)
	}
	return poolsInUse.users[p]
}
