package events_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestPayloadsKeepTheirFormat(t *testing.T) {
	goldentest.Pin[events.Record](t, "record")
	goldentest.Pin[[]events.Event](t, "events")
	goldentest.Pin[events.Job](t, "job")
	goldentest.Pin[events.Catalog](t, "catalog")
	goldentest.Pin[[]events.Error](t, "errors")
	goldentest.Pin[events.Worker](t, "beat")
	goldentest.Pin[events.Activity](t, "activity")
	goldentest.Pin[events.Spec](t, "spec")
}

func protocolPage(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join("..", "docs", "protocol.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestWordsKeepTheirSpellingAndAreDocumented(t *testing.T) {
	page := protocolPage(t)
	for want, got := range map[string]string{
		"pending ready reconnecting needs-auth invalid disabled": words(
			events.Pending, events.Ready, events.Reconnecting, events.NeedsAuth, events.Invalid, events.Disabled),
		"catalog-updated evicted connected removed": words(events.CatalogUpdated, events.Evicted, events.Connected, events.Removed),
		"discover refresh reconnect":                words(events.Discover, events.Refresh, events.Reconnect),
		"tool prompt resource template":             words(events.Tool, events.Prompt, events.Resource, events.Template),
		"stdio http sse":                            words(events.Stdio, events.HTTP, events.SSE),
		"caller session":                            words(events.PerCaller, events.PerSession),
		"unknown-server unknown-tool stale-snapshot denied too-large busy unavailable bad-request outcome-unknown server-error": words(
			events.UnknownServer, events.UnknownTool, events.StaleSnapshot, events.Denied, events.TooLarge, events.Busy,
			events.Unavailable, events.BadRequest, events.OutcomeUnknown, events.ServerError),
		"command-not-found exited dns tls unreachable destination-refused auth not-mcp http-status timeout": words(
			events.CauseNotFound, events.CauseExited, events.CauseDNS, events.CauseTLS, events.CauseUnreachable,
			events.CauseDestination, events.CauseAuth, events.CauseNotMCP, events.CauseHTTP, events.CauseTimeout),
		"session-lost transport protocol listing-failed cursor-loop page-cap size-cap no-owner store": words(
			events.CauseSessionLost, events.CauseTransport, events.CauseProtocol, events.CauseListing, events.CauseCursorLoop,
			events.CausePageCap, events.CauseSizeCap, events.CauseNoOwner, events.CauseStore),
	} {
		if got != want {
			t.Errorf("the words are %q, and must stay %q", got, want)
		}
		for word := range strings.FieldsSeq(want) {
			if !strings.Contains(page, "`"+word+"`") {
				t.Errorf("docs/protocol.md does not have %q", word)
			}
		}
	}
}

func words[T ~string](values ...T) string {
	var all []string
	for _, value := range values {
		all = append(all, string(value))
	}
	return strings.Join(all, " ")
}

func TestEveryMemberIsDocumented(t *testing.T) {
	page := protocolPage(t)
	for file, paths := range map[string][]string{
		"record": {"@this", "retry", "catalog", "catalog.body", "refresh", "view", "private"},
		"events": {"1", "2"}, "errors": {"0", "1", "2"}, "catalog": {"@this", "skipped.0", "skipped.1"},
		"job": {"@this"}, "beat": {"@this"}, "activity": {"@this"},
		"../../internal/natsapi/testdata/api-request": {"@this", "transfer"},
		"../../internal/natsapi/testdata/api-replies": {"0.server", "1", "3"},
	} {
		golden, err := os.ReadFile(filepath.Join("testdata", file+".json"))
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range paths {
			members := gjson.GetBytes(golden, path).Map()
			if len(members) == 0 {
				t.Errorf("%s has no object at %s", file, path)
			}
			for member := range members {
				if !strings.Contains(page, fmt.Sprintf("`%s`", member)) {
					t.Errorf("docs/protocol.md does not have %q, of %s", member, file)
				}
			}
		}
	}
}
