package connections

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// Sleep closes the connection unless the server's use is no longer as seen, and reports
// whether it did. A request is counted in before it looks for the connection, and the
// connection is shut before the count is read: so the request is either seen, or waits
// for the next connection.
func (s *Slot) Sleep(seen owned.Use) bool {
	if s.conn != nil {
		wasOpen := s.conn.open.Swap(false)
		if s.server.Usage.Use() != seen {
			if wasOpen {
				s.Open()
			}
			return false
		}
		if s.conn.Child != "" && s.conn.users == nil && !seen.Last.IsZero() { // it began under start: always
			s.server.Usage.NoteUser(owned.Everyone)
		}
		s.Disconnect(true)
	}
	s.SaveTokens()
	s.leaveHost()
	s.evict, s.tokens = nil, nil
	return true
}

// startUpLimit is how long a call waits for a server that starts on use. The dial and the
// listing have limits of their own, whose errors say more, so it is only a backstop.
func startUpLimit(l events.Limits) time.Duration {
	return (l.ConnectionWait + l.Connect + l.Listing).Std()
}

// failedSince reports whether a try has failed between two versions of a record.
func failedSince(before, now *events.Record) bool {
	return now.Retry != nil && (before.Retry == nil || before.Retry.Attempt != now.Retry.Attempt || before.Retry.NextTry.Before(now.Retry.NextTry))
}

// users tells the sessions that used an earlier child of a server that starts on use from
// those that did not. Such a child is replaced often, and most who come next lose nothing.
type users struct {
	key     *seal.Key
	usage   *owned.Usage
	earlier []string
}

// loadUsers returns nil unless the server is a child that starts on use. Instances come
// and go, so theirs are kept in the registered server's record too.
func (s *Slot) loadUsers(ctx context.Context, r *events.Record) (*users, error) {
	if r.Transport != events.Stdio || !registry.StartsOnUse(r) {
		return nil, nil
	}
	if r.Private != nil {
		parent, err := s.server.Record.Parent(ctx)
		if err != nil || parent == nil {
			return nil, err
		}
		r = parent
	}
	return &users{key: s.pool.opts.Key, usage: &s.server.Usage, earlier: r.Users}, nil
}

// arrive notes the child's nth user, and reports whether it used an earlier one.
func (u *users) arrive(n int, caller, session string) bool {
	user := u.key.Sum("user", caller, session)[:10]
	if n > owned.MaxUsers {
		u.usage.NoteUser(owned.Everyone)
	} else {
		u.usage.NoteUser(user)
	}
	return slices.Contains(u.earlier, user) || slices.Contains(u.earlier, owned.Everyone)
}
