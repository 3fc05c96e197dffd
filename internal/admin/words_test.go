package admin_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
)

func TestOnlyTheWordsThatChangedAreMarked(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("so on ", 3000)
	for _, c := range []struct {
		was, is string
		want    []string
	}{
		{"reads one file", "reads and sends one file", []string{"added and sends "}},
		{"a safe tool", `a safe\ufe01 tool`, []string{`added \ufe01`}},
		{"pay the bank", "pay the bаnk", []string{"deleted bank", "added bаnk"}},
		{"读取文件", "删除文件", []string{"deleted 读取", "added 删除"}},
		{"first " + long + "last", "1st " + long + "end", []string{"deleted first", "added 1st", "deleted last", "added end"}},
	} {
		var got []string
		for _, s := range admin.CompareWords(c.was, c.is) {
			if s.Op != "" {
				got = append(got, string(s.Op)+" "+s.Text)
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%.30q gave %.60q, want %q", c.is, got, c.want)
		}
	}
}

func TestTheSpansMakeUpBothTexts(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	text := func(most int) (s string) {
		for range random.IntN(most) {
			s += []string{"a", "b", " ", " ", ".", `\n`, "é"}[random.IntN(7)]
		}
		return s
	}
	for i := range 2000 {
		most := 12
		if i < 5 {
			most = 3000 // past the bound on edits
		}
		was, is := text(most), text(most)
		var a, b string
		for _, s := range admin.CompareWords(was, is) {
			if s.Op != events.Added {
				a += s.Text
			}
			if s.Op != events.Deleted {
				b += s.Text
			}
		}
		if a != was || b != is {
			t.Fatalf("%q and %q came back as %q and %q", was, is, a, b)
		}
	}
}
