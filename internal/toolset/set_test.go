package toolset

import (
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestAStoredSetKeepsItsFormat(t *testing.T) { goldentest.Pin[stored](t, "set") }

func TestAnExclusionWinsWhereverItStands(t *testing.T) {
	set := &Set{Servers: map[string][]string{
		"db": {"!migrate_*", "*"}, "git*": {"get_*", "delete_branch"}, "*": {"!delete_*"}, "gitlab": {"!*"}, "wiki": {"!edit"},
	}}
	for call, want := range map[string]bool{
		"db query": true, "db migrate_up": false, "db delete_all": false, "github get_issue": true, "github delete_branch": false,
		"github push": false, "gitlab get_issue": false, "wiki read": false, "other get_issue": false,
	} {
		if server, tool, _ := strings.Cut(call, " "); set.Allows(server, tool) != want {
			t.Errorf("allows %s: %t", call, !want)
		}
	}
	for server, want := range map[string]bool{"db": true, "github": true, "gitlab": false, "wiki": false, "other": false} {
		if set.HasServer(server) != want {
			t.Errorf("has %s: %t", server, !want)
		}
	}
	got := set.Unmatched(map[string][]string{"db": {"query", "delete_all"}, "github": {"get_issue", "delete_branch"}, "wiki": nil})
	if want := []string{"db: !migrate_*", "gitlab"}; !slices.Equal(got, want) {
		t.Errorf("unmatched: %q, want %q", got, want)
	}
}

func TestASetThatCannotBeReadInFullAllowsNothing(t *testing.T) {
	key, err := seal.Parse(seal.Generate())
	if err != nil {
		t.Fatal(err)
	}
	at, all := keyOf("acme", "a.b"), Set{Name: "a.b", Servers: map[string][]string{"*": {"*"}}}
	if got := Decode(key, store.Entry{Key: at, Value: encode(key, "acme", all)}); !got.Allows("s", "t") {
		t.Fatalf("a sound set is read as %+v", got)
	}
	for what, value := range map[string][]byte{
		"not sealed":       []byte(`{"v":1,"name":"a.b","servers":{"*":["*"]}}`),
		"another tenant's": encode(key, "rival", all),
		"a later format":   key.Seal([]byte(`{"v":2,"name":"a.b","servers":{"*":["*"]}}`), binding, at),
		"a later field":    key.Seal([]byte(`{"v":1,"name":"a.b","servers":{"*":["*"]},"readOnly":true}`), binding, at),
	} {
		got := Decode(key, store.Entry{Key: at, Value: value})
		if refusal := Fixed(got).Refusal(); got.HasServer("s") || refusal == nil || !strings.Contains(refusal.Message, `tool set "a.b" cannot be used`) {
			t.Errorf("%s: %+v, refused with %v", what, got, refusal)
		}
	}
}
