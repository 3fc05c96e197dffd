package shell

import "testing"

func TestQuoteLeavesOnlyPlainWordsBare(t *testing.T) {
	for in, want := range map[string]string{"a/b-1.c": "a/b-1.c", "": "''", "a b": "'a b'", "a$(x)b": "'a$(x)b'", "it's": `'it'\''s'`} {
		if got := Quote(in); got != want {
			t.Errorf("Quote(%q) = %s, want %s", in, got, want)
		}
	}
}
