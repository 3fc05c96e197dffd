package events_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/toolberth/toolberth/events"
)

func TestEveryNameHasASafeTokenOfItsOwn(t *testing.T) {
	safe := regexp.MustCompile(`^[-_=A-Za-z0-9]+$`)
	names := rapid.OneOf(rapid.StringN(1, 40, -1), rapid.StringMatching(`[a=.*> 2E\\"]{1,6}`), rapid.Just("=private"))
	rapid.Check(t, func(t *rapid.T) {
		name := names.Draw(t, "name")
		token := events.Token(name)
		// A token that leads back to its name cannot be another name's too.
		if back, err := events.ParseToken(token); err != nil || back != name || !safe.MatchString(token) {
			t.Fatalf("%q has the token %q, which gives %q, %v", name, token, back, err)
		}
		if key := events.KeyOf(name, name); key.Private() || strings.Count(string(key), ".") != 1 {
			t.Fatalf("%q has the key %q", name, key)
		}
	})
}

func TestOnlyOneSpellingOfATokenParses(t *testing.T) {
	for _, token := range []string{"", "=", "a=2", "=2e", "=61", "=+1", "a.b", "a b", "=private"} {
		if name, err := events.ParseToken(token); err == nil {
			t.Errorf("ParseToken(%q) = %q", token, name)
		}
	}
}

func TestCheckNameRefusesWhatCannotBeAName(t *testing.T) {
	for name, ok := range map[string]bool{
		"io.github/my server": true, strings.Repeat("x", 200): true,
		"": false, strings.Repeat("x", 201): false, "\xff": false,
	} {
		if err := events.CheckName(name); (err == nil) != ok {
			t.Errorf("CheckName(%q) = %v", name, err)
		}
	}
}

func TestTheNamesOnTheBusAreTheDocumentedOnes(t *testing.T) {
	n, key := events.DefaultNamespace, events.KeyOf(events.DefaultTenant, "git-hub_2")
	for got, want := range map[string]string{
		n.CatalogBucket():                          "toolberth_catalog",
		n.JobSubject(events.Refresh, key):          "toolberth.job.refresh.default.git-hub_2",
		n.EventSubject(key, events.CatalogUpdated): "toolberth.event.default.git-hub_2.catalog-updated",
		n.APISubject("a.b", "call"):                "toolberth.api.a=2Eb.call",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
