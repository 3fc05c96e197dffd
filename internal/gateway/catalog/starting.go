package catalog

import (
	"context"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

// AwaitStarting waits until each of the view's servers has definitions on offer or has
// failed, or until ctx ends. Unlike [View.AwaitPending] it has no limit of its own.
func (v View) AwaitStarting(ctx context.Context) {
	v.awaitInstances(ctx)
	waiting, listed := map[string]bool{}, v.local.lookedAt()
	for s := range v.tenant.client.Snapshot().Servers() {
		if v.sees(s.Name()) && starting(s) && !listed[s.Name()] {
			waiting[s.Name()] = true
		}
	}
	if len(waiting) == 0 {
		return
	}
	for range v.tenant.client.Watch(ctx) {
		for name := range waiting {
			if s, ok := v.tenant.client.Snapshot().Server(name); ok && starting(s) {
				break // the others are looked at once this one is done
			}
			delete(waiting, name)
		}
		if len(waiting) == 0 {
			return
		}
	}
}

// starting reports whether a server has nothing on offer, and has not failed since its
// worker took it. After a restart that is also one whose stored catalog is too old.
func starting(s *client.Server) bool {
	status := s.Status()
	unplaceable := status.Cause == events.CauseNoOwner && status.Owner == ""
	if status.Listed && !status.Expired || status.Held || status.Attempt > 0 || unplaceable {
		return false
	}
	return status.State == events.Pending || status.State == events.Reconnecting
}
