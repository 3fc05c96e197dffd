package secondcopy

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/store"
)

// The blocks are those that NATS writes, so this also shows a change of its format.
func TestEveryFlipInABlockIsDamageAndEveryCutIsATornTail(t *testing.T) {
	t.Parallel()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	server, err := embedded.Start(embedded.Options{Dir: dir})
	must(err)
	defer server.Shutdown()
	nc, err := server.Connect()
	must(err)
	defer nc.Close()
	s, err := store.New(nc, "")
	must(err)
	must(s.MakeStreams(t.Context()))
	for _, key := range []string{"a", "b", "c"} {
		_, err = s.State.Swap(t.Context(), key, []byte("value"), 0)
		must(err)
	}
	path := filepath.Join(storeFiles(filepath.Join(dir, "jetstream")).stream(s.State.Stream()), "msgs", "1.blk")
	sound, err := os.ReadFile(path)
	must(err)
	hash, each := newHash(s.State.Stream()+"-1"), len(sound)/3
	if at := (block{sound, hash}).firstFault(); at != -1 || each == 0 {
		t.Fatalf("a sound block of %d bytes has a fault at %d", len(sound), at)
	}
	for bit := range 8 * len(sound) {
		b, want := block{bytes.Clone(sound), hash}, bit/8/each*each
		b.data[bit/8] ^= 1 << (bit % 8)
		if at := b.firstFault(); at != want || b.tornAt(at) || len(b.salvage()) != 2*each {
			t.Fatalf("bit %d: a fault at %d, want %d; %d bytes are left", bit, at, want, len(b.salvage()))
		}
	}
	for length := 2*each + 1; length < len(sound); length++ {
		if b := (block{sound[:length], hash}); b.firstFault() != 2*each || !b.tornAt(2*each) {
			t.Fatalf("a cut to %d is no torn tail", length)
		}
	}
}
