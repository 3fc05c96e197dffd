package store

import (
	"slices"
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestVectorsKeepTheirFormat(t *testing.T) {
	goldentest.Pin[claim](t, "embedding-lease")
	const want = "a=20b.=vectors-62c66a7a5dd70c31.ff000000000000000000000000000000=cache"
	if got := (Bodies{}).Vectors("a b", "m").key(VectorDigest{255}); got != want {
		t.Errorf("%q must stay %q", got, want)
	}
	if !slices.Equal(decodeVector([]byte{1, 7, 8}), []byte{7, 8}) || decodeVector([]byte{2, 7}) != nil {
		t.Error("a vector must be read after its format, and one of a newer format left alone")
	}
}
