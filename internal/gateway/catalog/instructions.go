package catalog

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// maxInstructions bounds the merged instructions, which a client puts before its
	// model with every turn. Some clients keep only firstInstructions of them.
	maxInstructions   = 16 << 10
	firstInstructions = 2000
	// leastExcerpt is how much text a server must get for its heading to be worth the room.
	leastExcerpt = 40
	ellipsis     = "…"
)

// section is one server's part of the merged instructions.
type section struct{ server, heading, text string }

// Instructions returns the servers' instructions, merged.
func (v View) Instructions(ctx context.Context) string { return v.instructions(v.servers(ctx)) }

func (v View) instructions(entries []*entry) string {
	var sections []section
	for _, e := range entries {
		text := v.instructionsOf(e)
		if v.Server != "" {
			return text
		}
		if text != "" {
			sections = append(sections, section{e.server, "## " + e.server + " (tools named " + e.namer.patterns() + ")\n\n", text})
		}
	}
	return mergeInstructions(sections)
}

// mergeInstructions gives every section a fair share of the start, and then what is left of
// each a fair share of the rest.
func mergeInstructions(sections []section) string {
	var b strings.Builder
	rest := writeShares(&b, sections, firstInstructions)
	if len(rest) == 1 && headingsFit(sections, firstInstructions) { // at the end, the one long text has its share without a cut
		long := slices.IndexFunc(sections, func(s section) bool { return s.server == rest[0].server })
		rest = slices.Concat(sections[:long], sections[long+1:], sections[long:long+1])
		b.Reset()
	}
	writeShares(&b, rest, maxInstructions-b.Len())
	return strings.TrimSpace(b.String())
}

// writeShares writes at most room bytes, and returns the sections that have more to say.
// Where there are too many for headings, each gets a line that starts with its server's name.
func writeShares(b *strings.Builder, sections []section, room int) (rest []section) {
	headed := headingsFit(sections, room)
	frame := func(s section) (before, after string) {
		if !headed {
			return s.server + ": ", "\n"
		}
		return s.heading, "\n\n"
	}
	wants := make([]int, len(sections))
	for i, s := range sections {
		before, after := frame(s)
		wants[i] = len(before) + len(s.text) + len(after)
	}
	for i, share := range fairShares(wants, room) {
		s := sections[i]
		before, after := frame(s)
		if share == wants[i] {
			b.WriteString(before + s.text + after)
			continue
		}
		excerpt := startOf(s.text, share-len(before)-len(ellipsis)-len(after))
		if strings.Trim(excerpt, ellipsis) != "" {
			b.WriteString(before + excerpt + ellipsis + after)
			s.text = ellipsis + s.text[len(excerpt):]
		} else if share > len("\n") {
			b.WriteString(startOf(s.server, share-len("\n")) + "\n")
		}
		rest = append(rest, s)
	}
	return rest
}

func headingsFit(sections []section, room int) bool {
	for _, s := range sections {
		room -= len(s.heading) + min(len(s.text), leastExcerpt) + len("\n\n")
	}
	return room >= 0
}

// fairShares divides room equally, but gives none more than it wants: what that leaves goes to the others.
func fairShares(wants []int, room int) []int {
	order, shares := make([]int, len(wants)), make([]int, len(wants))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wants[a], wants[b]) })
	for served, i := range order {
		shares[i] = min(wants[i], room/(len(order)-served))
		room -= shares[i]
	}
	return shares
}

// startOf returns at most size bytes of a text. It ends between characters, and between
// words if that loses little.
func startOf(text string, size int) string {
	if size >= len(text) {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	start := text[:max(size, 0)]
	if space := strings.LastIndexAny(start, " \n"); space > len(start)*3/4 {
		return start[:space+1]
	}
	return start
}
