package tree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Note tells of something ignored, or of the reading taken where there were two.
type Note struct {
	// Line counts from 1, and is 0 when the note has no one place.
	Line int    `json:"line,omitempty"`
	Text string `json:"text"`
}

// String returns the text, after its line number if it has one.
func (n Note) String() string {
	if n.Line == 0 {
		return n.Text
	}
	return fmt.Sprintf("line %d: %s", n.Line, n.Text)
}

// SortedNotes sorts notes by line and text, and drops those that come twice.
func SortedNotes(notes []Note) []Note {
	slices.SortFunc(notes, func(a, b Note) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Text, b.Text)) })
	return slices.Compact(notes)
}
