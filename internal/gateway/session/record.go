package session

import (
	"cmp"
	"slices"
	"time"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
)

const recordFormat = 1

// record is what a session has added since it began. Its slice is never changed in place.
type record struct {
	Format int `json:"v"`
	// ID is a digest of the session's ID, which vouches for that once the fleet key has been rotated.
	ID string `json:"id,omitempty"`
	// Used is when a gateway last noted that the session was in use.
	Used          time.Time          `json:"used"`
	LogLevel      string             `json:"logLevel,omitempty"`
	Subscriptions []catalog.Resource `json:"subscriptions,omitempty"`
	// Told marks the lists as they were when the client last heard of each.
	Told catalog.Marks `json:"told"`
}

func (r record) equal(other record) bool {
	return r.Used.Equal(other.Used) && r.LogLevel == other.LogLevel && r.Told == other.Told &&
		len(r.Subscriptions) == len(other.Subscriptions) && len(without(r.Subscriptions, other.Subscriptions)) == 0
}

// without returns a copy of a list that lacks what another has.
func without(list, dropped []catalog.Resource) []catalog.Resource {
	if slices.Equal(list, dropped) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(list), func(r catalog.Resource) bool { return slices.Contains(dropped, r) })
}

// rebase returns onto, with the changes that made edited of base.
func rebase(base, edited, onto record) record {
	onto.ID = cmp.Or(onto.ID, edited.ID)
	if edited.Used.After(onto.Used) {
		onto.Used = edited.Used
	}
	if edited.LogLevel != base.LogLevel {
		onto.LogLevel = edited.LogLevel
	}
	for k := range onto.Told {
		if edited.Told[k] != base.Told[k] {
			onto.Told[k] = edited.Told[k]
		}
	}
	added, removed := without(edited.Subscriptions, base.Subscriptions), without(base.Subscriptions, edited.Subscriptions)
	onto.Subscriptions = append(without(onto.Subscriptions, removed), without(added, onto.Subscriptions)...)
	return onto
}

// versions is a record as the store was last seen to have it, and with the changes that
// are not there yet. So a session goes on while the store cannot write, and two gateways
// that change it at once lose nothing.
type versions struct {
	stored, current record
	// seq is that of stored, or 0 if the record has not been seen in the store.
	seq uint64
	// raw is stored as it was read, if it has fields of a later version.
	raw []byte
	// makes says that this gateway began the session. No other may create the record, which
	// is how one that was deleted stays so.
	makes bool
	// tried says that a write may have happened.
	tried bool
	// breaks is the gateway's count of breaks when the record was last read.
	breaks uint64
}

func (v *versions) unsaved() bool { return v.seq == 0 && v.makes || !v.current.equal(v.stored) }

// adopt takes what the store has, and keeps the changes that are not there yet.
func (v *versions) adopt(stored record, seq uint64) {
	v.current, v.stored, v.seq = rebase(v.stored, v.current, stored), stored, seq
}

// state is what one gateway tells another of a record.
type state struct {
	Stored record `json:"stored"`
	Seq    uint64 `json:"seq"`
	// Current is left out if it is Stored.
	Current *record `json:"current,omitempty"`
}

func (s *Session) state() *state {
	s.mu.Lock()
	defer s.mu.Unlock()
	st := &state{Stored: s.record.stored, Seq: s.record.seq}
	if s.record.unsaved() {
		st.Current = new(s.record.current)
	}
	return st
}

// learn takes what another gateway has of the record, which may be nil.
func (s *Session) learn(st *state) {
	if st == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if st.Seq > s.record.seq {
		s.record.adopt(st.Stored, st.Seq)
	}
	if st.Current != nil {
		s.record.current = rebase(st.Stored, *st.Current, s.record.current)
	}
}

// edit changes the record on this gateway, from where the sweep will save it.
func (s *Session) edit(change func(*record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record.current)
}

func (s *Session) versions() versions {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}
