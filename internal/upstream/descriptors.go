package upstream

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"syscall"

	"github.com/toolberth/toolberth/internal/descriptors"
)

// poolsInUse has each *socketPool that has a user. No other has idle sockets.
var poolsInUse = struct {
	sync.Mutex
	users map[*socketPool]int
}{users: map[*socketPool]int{}}

// Sockets left idle by a burst of calls must not keep a child from starting.
func init() { descriptors.Process.OnShortage(closeIdleSockets) }

func closeIdleSockets() {
	poolsInUse.Lock()
	pools := slices.Collect(maps.Keys(poolsInUse.users))
	poolsInUse.Unlock()
	for _, p := range pools {
		p.closeIdle()
	}
}

// addUsers changes the number of the pool's users, and returns it.
func (p *socketPool) addUsers(n int) int {
	poolsInUse.Lock()
	defer poolsInUse.Unlock()
	if poolsInUse.users[p] += n; poolsInUse.users[p] == 0 {
		delete(poolsInUse.users, p)
	}
	return poolsInUse.users[p]
}

// shortOfDescriptors reports whether a dial failed for this process's own lack, which
// says nothing of the server.
func shortOfDescriptors(err error) bool {
	return errors.Is(err, descriptors.ErrShort) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}
