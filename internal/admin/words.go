package admin

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// maxWordEdits bounds the search for what two texts share. Past it, all between the first
// and the last difference counts as changed.
const maxWordEdits = 400

// word is an escape, a word of a script that has spaces, or any one character.
var word = lazyregexp.New(`(?s)\\(?:u[0-9a-f]{4}|U[0-9a-f]{8}|.)|[\p{Latin}\p{Greek}\p{Cyrillic}\p{Arabic}\p{Hebrew}\p{N}_]+|.`)

// Span is a piece of two texts: of both, or else [events.Deleted] from one or [events.Added] to the other.
type Span struct {
	Op   events.Op `json:"op,omitempty"`
	Text string    `json:"text"`
}

// CompareWords returns the pieces of both texts in order, with as few words changed as can be.
func CompareWords(was, is string) []Span {
	a, b := word.FindAllString(was, -1), word.FindAllString(is, -1)
	var start, end int
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for end < min(len(a), len(b))-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return joinSpans(slices.Concat(
		[]Span{spanOf("", a[:start])}, shortestEdit(a[start:len(a)-end], b[start:len(b)-end]), []Span{spanOf("", a[len(a)-end:])}))
}

func spanOf(op events.Op, words []string) Span { return Span{op, strings.Join(words, "")} }

// shortestEdit is Myers' algorithm. After d edits, of which i are deletions, reach[d][i] is
// how far into a it is possible to be.
func shortestEdit(a, b []string) []Span {
	var reach [][]int
	// last returns where in a that path is just after its last edit, and whether that was a deletion.
	last := func(d, i int) (x int, deleted bool) {
		switch {
		case d == 0:
			return 0, false
		case i == d || i > 0 && reach[d-1][i-1] >= reach[d-1][i]:
			return reach[d-1][i-1] + 1, true
		}
		return reach[d-1][i], false
	}
	for d := range maxWordEdits {
		reach = append(reach, make([]int, d+1))
		for i := range d + 1 {
			x, _ := last(d, i)
			y := x + d - 2*i
			for x < len(a) && y < len(b) && a[x] == b[y] {
				x, y = x+1, y+1
			}
			reach[d][i] = x
			if x != len(a) || y != len(b) {
				continue
			}
			var spans []Span
			for ; d >= 0; d-- {
				x, deleted := last(d, i)
				spans = append(spans, spanOf("", a[x:reach[d][i]]))
				if deleted {
					spans = append(spans, Span{events.Deleted, a[x-1]})
					i--
				} else if d > 0 {
					spans = append(spans, Span{events.Added, b[x+d-2*i-1]})
				}
			}
			slices.Reverse(spans)
			return spans
		}
	}
	return []Span{spanOf(events.Deleted, a), spanOf(events.Added, b)}
}

// joinSpans makes one deletion and one addition of changes that only a space parts.
func joinSpans(spans []Span) (joined []Span) {
	var deleted, added string
	keep := func(more ...Span) {
		joined = append(joined, slices.DeleteFunc(more, func(s Span) bool { return s.Text == "" })...)
		deleted, added = "", ""
	}
	spans = slices.DeleteFunc(spans, func(s Span) bool { return s.Text == "" })
	for i, s := range spans {
		switch {
		case s.Op == events.Deleted:
			deleted += s.Text
		case s.Op == events.Added:
			added += s.Text
		case s.Text == " " && deleted+added != "" && i+1 < len(spans):
			deleted, added = deleted+" ", added+" "
		default:
			keep(Span{events.Deleted, deleted}, Span{events.Added, added}, s)
		}
	}
	keep(Span{events.Deleted, deleted}, Span{events.Added, added})
	return joined
}
