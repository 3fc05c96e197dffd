package glob

import (
	"flag"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// The property test is repeatable. -rapid.seed=0 tries new cases.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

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
			if got := Match([]string{glob}, name); got != (re.MatchString(name) || name == glob) {
				t.Fatalf("Match(%q, %q) = %v", glob, name, got)
			}
		}
	})
}

func TestAnEscapedUnderscoreMatchesWhatClientsReplace(t *testing.T) {
	for name, want := range map[string]bool{"a_b": true, "a.b": true, "a/b": true, "a b": true, "aéb": true, "a-b": false, "axb": false, "a1b": false, "ab": false} {
		if got := Match([]string{`a\_b`}, name); got != want {
			t.Errorf("%q matches: %t", name, got)
		}
	}
}

// A server chooses its tools' names, so none may make matching take for ever.
func TestMatchEndsOnPathologicalGlobs(t *testing.T) {
	glob, name := strings.Repeat("*a", 30)+"*b*", strings.Repeat("a", 500)
	if Match([]string{glob}, name) || !Match([]string{glob}, name+"b") {
		t.Error("the wrong name matched")
	}
}
