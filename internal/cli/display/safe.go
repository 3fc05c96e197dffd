// Package display writes text and tables for people. Whatever it is given is
// made safe for a terminal first, since most of it comes from servers.
package display

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Safe returns s on one line, with every character that cannot be seen written
// as an escape: controls, and so escape sequences, bidirectional overrides, and
// the tags, fillers and variation selectors that can hide text.
func Safe(s string) string { return rawjson.SpellText(s) }

// inProse are line feeds, tabs, other spaces, and the selectors that draw an emoji.
const inProse = "\n\t\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000\ufe0e\ufe0f"

// SafeLines is [Safe] for text that is read and not compared, such as a result. It keeps what such text is laid out with.
func SafeLines(s string) string {
	return rawjson.SpellTextBut(strings.ReplaceAll(s, "\r\n", "\n"), inProse)
}

// columns returns how many cells of a terminal safe text takes.
func columns(s string) (n int) {
	for _, r := range s {
		n += runeColumns(r)
	}
	return n
}

func runeColumns(r rune) int {
	if unicode.In(r, unicode.Mn, unicode.Me) {
		return 0
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// clip shortens safe text to at most limit cells.
func clip(s string, limit int) string {
	if columns(s) <= limit {
		return s
	}
	used := 0
	for i, r := range s {
		if used += runeColumns(r); used >= limit {
			return s[:i] + "…"
		}
	}
	return s
}
