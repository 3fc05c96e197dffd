package edit

import (
	"strings"
	"unicode/utf8"
)

// Patch is the text that a change replaced. Its offset is only a hint.
type Patch struct {
	Offset int    `json:"offset"`
	Old    string `json:"old"`
	New    string `json:"new"`
}

func patchBetween(before, after string) Patch {
	shorter := min(len(before), len(after))
	head, tail := 0, 0
	for head < shorter && before[head] == after[head] {
		head++
	}
	for head > 0 && head < len(before) && !utf8.RuneStart(before[head]) {
		head--
	}
	for tail < shorter-head && before[len(before)-1-tail] == after[len(after)-1-tail] {
		tail++
	}
	for tail > 0 && !utf8.RuneStart(before[len(before)-tail]) {
		tail--
	}
	return Patch{head, before[head : len(before)-tail], after[head : len(after)-tail]}
}

// Revert gives the object at a path the members that it had before a patch. Where the
// patch's text is still there, even at another place, the old text returns byte for byte.
func (d *Document) Revert(p Patch, at []string, members []Member) error {
	return d.within(at, members, func(part *Document, at []string) error {
		for _, offset := range p.places(part.text) {
			if part.accept(part.text[:offset]+p.Old+part.text[offset+len(p.New):], at, members) {
				return nil
			}
		}
		_, err := part.change(at, members)
		return err
	})
}

// places returns where the patch's new text is, with the place that it was written to first.
func (p Patch) places(text string) (offsets []int) {
	const most = 64 // each costs a reading of the text
	if p.Offset >= 0 && p.Offset <= len(text) && strings.HasPrefix(text[p.Offset:], p.New) {
		offsets = append(offsets, p.Offset)
	}
	for from := 0; p.New != "" && len(offsets) < most; {
		i := strings.Index(text[from:], p.New)
		if i < 0 {
			break
		}
		offsets = append(offsets, from+i)
		from += i + 1
	}
	return offsets
}
