package access

import (
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestACallsErrorIsForItsCallerAndForAdmins(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name           string
		role           Role
		personal, want bool
	}{
		{"ann", Call, false, true}, {"ann", Call, true, true}, {"ann", Read, false, false},
		{"bob", Call, false, false}, {"bob", Admin, false, true}, {"bob", Admin, true, false},
	} {
		caller := Operator(c.name, "acme")
		caller.Role = c.role
		e := &events.CallError{Kind: events.Tool, Name: "find", Caller: "ann", Personal: c.personal}
		if got := caller.CallError("db", e) != nil; got != c.want {
			t.Errorf("%+v: shown is %v", c, got)
		}
	}
}
