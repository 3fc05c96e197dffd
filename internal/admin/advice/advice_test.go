package advice

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
)

func TestEveryCauseHasAdviceOfItsOwn(t *testing.T) {
	source, err := os.ReadFile("../../../events/errors.go")
	if err != nil {
		t.Fatal(err)
	}
	causes := regexp.MustCompile(`Cause = "(.+)"`).FindAllStringSubmatch(string(source), -1)
	if len(causes) == 0 {
		t.Fatal("found no causes")
	}
	seen := map[string]string{}
	for _, cause := range append(causes, []string{"", "from-a-newer-worker"}) {
		what, next := For(client.Status{Name: "s", State: events.Reconnecting, Cause: events.Cause(cause[1])}, "host")
		if what == "" || next == "" || seen[what] != "" {
			t.Errorf("%s: %q, %q; the same as %q", cause[1], what, next, seen[what])
		}
		seen[what] = cause[1]
	}
}

func TestTheSettingsThatAdviceNamesExist(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/config.md")
	if err != nil {
		t.Fatal(err)
	}
	for cause, e := range byCause {
		for _, key := range regexp.MustCompile(`"(\w+)"`).FindAllStringSubmatch(e.next, -1) {
			if !strings.Contains(string(manual), "`"+key[1]+"`") {
				t.Errorf("the advice for %s names %s, which docs/config.md does not", cause, key[0])
			}
		}
	}
}

func TestAHealthyServerNeedsNoAdviceAndACommandCanBePasted(t *testing.T) {
	if what, next := For(client.Status{State: events.Ready}, "host"); what != "" || next != "" {
		t.Errorf("a ready server got %q, %q", what, next)
	}
	_, next := For(client.Status{Tenant: "red team", Name: "-TARGET $x", State: events.NeedsAuth}, "host")
	if want := "`toolberth login --tenant 'red team' -- '-TARGET $x'`"; !strings.Contains(next, want) {
		t.Errorf("%q lacks %s", next, want)
	}
}
