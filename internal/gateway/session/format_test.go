package session

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestRecordsAndMessagesKeepTheirFormat(t *testing.T) {
	goldentest.Pin[identity](t, "identity")
	goldentest.Pin[record](t, "record")
	goldentest.Pin[news](t, "news")
	goldentest.Pin[response](t, "response")
	goldentest.Pin[answer](t, "answer")
}

var alice = Owner{Tenant: "acme", Token: "id", Name: "alice", Server: "files"}

func zeroKey(t *testing.T) *seal.Key {
	key, err := seal.Parse(strings.Repeat("A", 43) + "=")
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestAnIDOfTheFirstFormatStillOpens(t *testing.T) {
	id, err := os.ReadFile("testdata/id-s1.txt")
	if err != nil {
		t.Fatal(err)
	}
	got, ok := openID(zeroKey(t), alice, strings.TrimSpace(string(id)))
	if want := (identity{"NAME", "2025-11-25", `{"sampling":{}}`}); !ok || got != want {
		t.Errorf("it opens as %+v, %v", got, ok)
	}
}

func TestAnIDIsShortWhateverTheClientDeclares(t *testing.T) {
	key := zeroKey(t)
	for n := range 2 * maxCapabilities {
		declared := `{"sampling":{"tools":{},"x":"` + strings.Repeat("<", n) + `"},"elicitation":{"url":{}}}`
		kept := answerable(gjson.Parse(declared))
		id := sealID(key, alice, identity{strings.Repeat("N", 26), "2025-11-25", events.Raw(kept)})
		got, ok := openID(key, alice, id)
		if able := gjson.Get(string(got.Capabilities), "[sampling.tools,elicitation.url,elicitation.form]").Raw; !ok || len(id) > maxID || able != "[{},{}]" {
			t.Fatalf("with %d more bytes the ID has %d, and opens as %+v, %v", n, len(id), got, ok)
		}
	}
}
