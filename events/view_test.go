package events_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolberth/toolberth/events"
)

func TestMatchAgreesWithARegularExpression(t *testing.T) {
	meaning := map[string]string{"*": ".*", "?": ".", `\*`: `\*`, `\?`: `\?`, `\\`: `\\`, "a": "a", "é": "é", "/": "/", "[": `\[`}
	terms := rapid.SampledFrom([]string{"*", "*", "a", "a", "?", "é", `\*`, `\?`, `\\`, "/", "["})
	rapid.Check(t, func(t *rapid.T) {
		glob, pattern := "", ""
		for _, term := range rapid.SliceOfN(terms, 0, 6).Draw(t, "glob") {
			glob, pattern = glob+term, pattern+meaning[term]
		}
		re := regexp.MustCompile("^" + pattern + "$")
		names := rapid.OneOf(rapid.StringMatching(`[aé*?\\/\[]{0,6}`), rapid.StringMatching(strings.ReplaceAll(pattern, ".", `[aé*\\]`)))
		for _, name := range rapid.SliceOfN(names, 20, 20).Draw(t, "names") {
			if got := events.Match([]string{glob}, name); got != (re.MatchString(name) || name == glob) {
				t.Fatalf("Match(%q, %q) = %v", glob, name, got)
			}
		}
	})
}

// A server chooses its tools' names, so none may make matching take for ever.
func TestMatchEndsOnPathologicalGlobs(t *testing.T) {
	glob, name := strings.Repeat("*a", 30)+"*b*", strings.Repeat("a", 500)
	if events.Match([]string{glob}, name) || !events.Match([]string{glob}, name+"b") {
		t.Error("the wrong name matched")
	}
}

func TestAViewKeepsItsMeaningOnTheWire(t *testing.T) {
	for _, c := range []struct {
		view events.View
		want bool
	}{
		{events.View{}, true},
		{events.View{Include: []string{}}, false},
		{events.View{Include: []string{"write_*", "read_*"}}, true},
		{events.View{Include: []string{"read_*"}, Exclude: []string{"*_file"}}, false},
	} {
		data, err := json.Marshal(events.Spec{View: c.view})
		var spec events.Spec
		if err != nil || json.Unmarshal(data, &spec) != nil || spec.View.Offers("read_file") != c.want {
			t.Errorf("%s: offers read_file: %v (%v)", data, !c.want, err)
		}
	}
}
