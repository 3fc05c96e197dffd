package dashboard

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"testing"
	"unicode"

	"github.com/toolberth/toolberth/internal/rawjson"
)

var writeUnseen = flag.Bool("write-unseen", false, "make ui/unseen.js anew")

func TestThePageSpellsOutTheSameCharactersAsTheCommands(t *testing.T) {
	want := []byte("// The characters that do not show, as rawjson.Shows says. Made by `go test -write-unseen`: do not edit.\n\n" +
		`export const unseen = /\r(?!\n)|[^\t\n\r`)
	for first := rune(0); first <= unicode.MaxRune; first++ {
		if !rawjson.Shows(first) {
			continue
		}
		last := first
		for rawjson.Shows(last + 1) {
			last++
		}
		want = fmt.Appendf(want, `\u{%x}-\u{%x}`, first, last)
		first = last
	}
	want = append(want, "]/gu;\n"...)
	if *writeUnseen {
		if err := os.WriteFile("ui/unseen.js", want, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile("ui/unseen.js"); err != nil || !bytes.Equal(got, want) {
		t.Errorf("ui/unseen.js is out of date (%v): run this test with -write-unseen", err)
	}
}
