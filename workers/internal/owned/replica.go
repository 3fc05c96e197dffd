package owned

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

// A replica has no spec or catalog of its own. It goes by its parent's record as the
// worker's mirror has it, so a new filter or limit holds here even while the parent's
// owner is dead.

// Follow gives a replica its parent's latest record, which is nil if it has none. Unless
// that still has the replica, the replica has no spec and takes no calls.
func (s *Server) Follow(parent *events.Record) {
	o := s.Record
	o.mu.Lock()
	defer o.mu.Unlock()
	next := *o.settings
	switch {
	case !registry.IsReplicaOf(o.stored.Record, parent):
		next = Settings{Limits: next.Limits, parentRemoved: parent == nil || parent.Removed}
	case next.Sum != parent.SpecSum:
		next = *openSettings(o.env, parent)
		next.Err = nil // the parent's owner records it
		fallthrough
	default:
		next.Parent = parent
	}
	o.settings = &next
	o.changed.Send()
	s.Inbox.Amend()
}

// Source identifies what a replica's [Index] is made from.
type Source struct {
	Published, Held string // keys of bodies
	Hold            bool
}

// SourceOf returns the source of an index that is current with a parent's record.
func SourceOf(parent *events.Record) Source {
	s := Source{Held: parent.Held[""].Body.Key, Hold: parent.Hold}
	if parent.Catalog != nil {
		s.Published = parent.Catalog.Body.Key
	}
	return s
}

// Copied is what a replica's index has besides the parent's catalog.
type Copied struct {
	Source Source
	// Differs has the definitions that the replica's own connection does not have as
	// they are published. Their calls are left to the others.
	Differs map[Name]bool
}

// SetCopied replaces a replica's index.
func (c *Catalog) SetCopied(published *events.Catalog, digest string, held map[Name]bool, copied Copied) {
	index := newIndex(published, digest, held)
	index.Copied = &copied
	c.index.Store(index)
}

// Clear drops a replica's index, so that it takes no calls.
func (c *Catalog) Clear() { c.index.Store(nil) }

// goneError returns why the ownership of a record ends that is no longer there. The calls of a
// replica that is merely no longer needed may finish.
func (o *Record) goneError() error {
	if r, settings := o.Current(); registry.IsReplica(r) && !settings.parentRemoved {
		return ErrFenced
	}
	return ErrRemoved
}
