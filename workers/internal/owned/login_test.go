package owned

import (
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestLoginAdviceCanBePastedIntoAShell(t *testing.T) {
	t.Parallel()
	r := &events.Record{Tenant: "red team", Name: "-$HOME", Private: &events.Private{Caller: "o'neil"}}
	const want = `toolberth login --caller 'o'\''neil' --tenant 'red team' -- '-$HOME'`
	if got := loginAdvice(r); !strings.Contains(got, "`"+want+"`") {
		t.Errorf("got %s, want %s in it", got, want)
	}
}
