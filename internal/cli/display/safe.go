// Package display writes text and tables for people. Whatever it is given is
// made safe for a terminal first, since most of it comes from servers.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Safe returns s on one line, with every character that cannot be seen written
// as an escape: controls, and so escape sequences, bidirectional overrides, and
// the tags, fillers and variation selectors that can hide text.
func Safe(s string) string { return escape(s, "") }

// inProse are line feeds, tabs, other spaces, and the selectors that draw an emoji.
const inProse = "\n\t\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000\ufe0e\ufe0f"

// SafeLines is [Safe] for text that is read and not compared, such as a result. It keeps what such text is laid out with.
func SafeLines(s string) string { return escape(strings.ReplaceAll(s, "\r\n", "\n"), inProse) }

func escape(s, keep string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case rawjson.Shows(r) || strings.ContainsRune(keep, r):
			b.WriteRune(r)
		default:
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
		s = s[size:]
	}
	return b.String()
}

// safeJSON returns equivalent JSON that has only visible characters. JSON itself
// forbids the ASCII controls inside strings, but not the others.
func safeJSON(data []byte) []byte {
	out := make([]byte, 0, len(data))
	for _, r := range string(data) {
		if r <= '~' || rawjson.Shows(r) {
			out = utf8.AppendRune(out, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			out = fmt.Appendf(out, `\u%04x`, unit)
		}
	}
	return out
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
