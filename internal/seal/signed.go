package seal

import (
	"crypto/subtle"
	"sync/atomic"
)

// Signed is a text that only a holder of the present key can make: a prefix, and then a
// keyed digest. It follows a rotation, and is safe for concurrent use.
type Signed struct {
	key    *Key
	prefix string
	parts  []string
	made   atomic.Pointer[signatures]
}

// signatures has the text under each accepted key.
type signatures struct {
	keys  *keys
	texts []string
}

// Signed returns the prefix, signed for the parts.
func (k *Key) Signed(prefix string, parts ...string) *Signed {
	return &Signed{key: k, prefix: prefix, parts: parts}
}

func (s *Signed) texts() []string {
	now, made := s.key.keys.Load(), s.made.Load()
	if made == nil || made.keys != now {
		made = &signatures{keys: now}
		for _, key := range now.accepted {
			made.texts = append(made.texts, s.prefix+key.sum(s.parts))
		}
		s.made.Store(made)
	}
	return made.texts
}

// Text returns the text to send now, and is not to be kept. That of nil is "".
func (s *Signed) Text() string {
	if s == nil {
		return ""
	}
	return s.texts()[0]
}

// Is reports whether a text is this one, under an accepted key.
func (s *Signed) Is(text string) bool {
	for _, want := range s.texts() {
		if subtle.ConstantTimeCompare([]byte(text), []byte(want)) == 1 {
			return true
		}
	}
	return false
}
