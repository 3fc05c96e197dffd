package store

import (
	"testing"

	"github.com/toolberth/toolberth/internal/seal"
)

func TestAWriterMayBeOneStepFromARotation(t *testing.T) {
	for name, c := range map[string]struct {
		ring     seal.Ring
		old, new bool
	}{
		"before":    {seal.Ring{KeyID: "old"}, true, false},
		"announced": {seal.Ring{KeyID: "old", NextKeyID: "new"}, true, true},
		"switched":  {seal.Ring{KeyID: "new", OldKeyID: "old", FormerKeyIDs: "old"}, true, true},
		"retired":   {seal.Ring{KeyID: "new", FormerKeyIDs: "old"}, false, true},
	} {
		f := Fleet{Ring: c.ring}
		for key, want := range map[string]bool{"old": c.old, "new": c.new, "other": false} {
			if err := f.AdmitWriter(key); (err == nil) != want {
				t.Errorf("%s, the %s key: %v", name, key, err)
			}
		}
	}
}
