package catalog

import (
	"testing"
	"time"

	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

// Deciding whether a local client sees a server reads its latest entry, which updates these.
func TestAskingWhetherAPendingServerIsWantedMayUpdateIt(t *testing.T) {
	p := pendingServers{byName: map[string]*pendingServer{"s": {time.Now().Add(time.Hour), make(chan struct{})}}}
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		p.await(t.Context(), func(name string) bool {
			p.update(name, nil)
			return true
		})
	}()
	waittest.Receive(t, returned)
}
