package toolset

import (
	"context"

	"github.com/toolberth/toolberth/events"
)

// Ref is whichever set has a name at the moment, or else one that is fixed.
type Ref struct {
	name, key string
	mirror    *Mirror // nil if it is fixed
	fixed     version
}

// Fixed returns a reference that stays at one set.
func Fixed(s *Set) Ref { return Ref{name: s.Name, fixed: versionOf(s, 0)} }

// Name returns the name that it goes by.
func (r Ref) Name() string { return r.name }

func (r Ref) current() (v version, loaded bool) {
	if r.mirror == nil {
		return r.fixed, true
	}
	v, loaded, _ = r.mirror.get(r.key)
	return v, loaded
}

// Get returns the set, or nil if there is none that can be used.
func (r Ref) Get() *Set {
	if v, _ := r.current(); v.set != nil && v.set.Invalid == "" {
		return v.set
	}
	return nil
}

// Refusal returns why there is no set that can be used, or nil.
func (r Ref) Refusal() *events.Error {
	switch v, loaded := r.current(); {
	case v.set == nil && !loaded:
		return events.Errorf(events.Unavailable, "tool set %q cannot be read from the store; try again shortly", r.name)
	case v.set == nil:
		return ErrUnknown(r.name)
	case v.set.Invalid != "":
		return ErrInvalid(v.set)
	}
	return nil
}

// ErrUnknown is the refusal of a name that no set has.
func ErrUnknown(name string) *events.Error {
	return events.Errorf(events.Denied, "there is no tool set %q; `toolberth toolsets` lists them", name)
}

// ErrInvalid is the refusal of an invalid set.
func ErrInvalid(s *Set) *events.Error {
	return events.Errorf(events.Denied, "tool set %q cannot be used: %s", s.Name, s.Invalid)
}

// Freeze returns a reference that stays at the present set, and that set's digest.
func (r Ref) Freeze() (Ref, string) {
	v, _ := r.current()
	return Ref{name: r.name, fixed: v}, v.digest
}

// Sync waits briefly for any change of the set that the store has and the mirror lacks.
func (r Ref) Sync(ctx context.Context) {
	if r.mirror != nil {
		r.mirror.sync(ctx, r.key)
	}
}

// Watch calls changed whenever the set is written differently, until ctx ends. Either set may
// be nil. The function must not block, or use the mirror.
func (r Ref) Watch(ctx context.Context, changed func(old, now *Set)) {
	if r.mirror != nil {
		r.mirror.watch(ctx, &watcher{r.key, changed})
	}
}
