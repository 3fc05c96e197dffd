package rawjson_test

import (
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

func TestReferencesAreResolvedWithinTheDocument(t *testing.T) {
	const document = `{"a/b":1,"~1":2,"c d":3,"list":[4,{"*":5}],"twice":6,"twice":7,"":8}`
	refs := rawjson.Refs{Root: gjson.Parse(document)}
	for ref, want := range map[string]string{
		"#": document, "#/a~1b": "1", "#/~01": "2", "#/c%20d": "3", "#/list/0": "4", "#/list/1/*": "5", "#/twice": "7", "#/": "8",
		"": "", "#name": "", "other.json#/twice": "", "#/%zz": "", "#/*": "", "#/list/2": "", "#/list/01": "", "#/list/#": "", "#/twice/0": "", "#/twice/": "",
	} {
		if got, _ := refs.Resolve(ref); got.Raw != want {
			t.Errorf("%q points at %q, want %q", ref, got.Raw, want)
		}
	}
}

func TestReferencesReadEachValueOnce(t *testing.T) {
	const inner = `{"a":1,"b":2}`
	refs := rawjson.Refs{Root: gjson.Parse(`{"$defs":` + inner + `}`)}
	_, first := refs.Resolve("#/$defs/a")
	_, second := refs.Resolve("#/$defs/b")
	if first != len(refs.Root.Raw)+len(inner) || second != 0 {
		t.Errorf("read %d bytes and then %d", first, second)
	}
}
