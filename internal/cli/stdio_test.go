package cli

import (
	"strings"
	"testing"
)

func TestAnAgentsNameIsShortAndPlain(t *testing.T) {
	for name, want := range map[string]bool{
		"claude-code": true, "Zoë's": false, "Zoë 2@home.x_y": true, strings.Repeat("é", 64): true, strings.Repeat("e", 65): false,
		"a\nb": false, "a\u202eb": false, "a\xffb": false,
	} {
		if isAgentName(name) != want {
			t.Errorf("%q is allowed: %t, want %t", name, !want, want)
		}
	}
}
