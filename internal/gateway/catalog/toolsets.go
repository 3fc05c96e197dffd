package catalog

import (
	"context"

	"github.com/toolberth/toolberth/internal/toolset"
)

// watchToolsets has a listener hear of changes to its caller's tool sets until ctx ends.
func (l *Listener) watchToolsets(ctx context.Context) {
	for _, ref := range l.view.Caller.Toolsets() {
		ref.Watch(ctx, func(old, now *toolset.Set) {
			// In search mode too, whose own tools tell of the servers that there are.
			l.Queue(Untold{Lists: Kinds{Tools: l.wantsFleets}})
			if old == nil || now == nil || !old.SameServers(now) {
				l.listChanged(Prompts, Resources)
			}
		})
	}
}
