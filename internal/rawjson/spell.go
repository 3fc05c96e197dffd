package rawjson

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Spell returns JSON of the same value for a person to judge. In its strings every character
// that does not show is an escape, and every one that does is itself. Keys, their order and
// numbers stay as they are.
func Spell(json string) string {
	var b strings.Builder
	for json != "" {
		r, size := utf8.DecodeRuneInString(json)
		switch {
		case r == '\\':
			if r, size = unescape(json); r == '"' || r == '\\' || !Shows(r) {
				b.WriteString(json[:size])
			} else {
				b.WriteRune(r)
			}
		case r < ' ': // only between tokens
			b.WriteRune(r)
		default:
			b.WriteString(SpellText(json[:size]))
		}
		json = json[size:]
	}
	return b.String()
}

// SpellText returns plain text with a JSON escape for every character that does not show.
func SpellText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !Shows(r) }) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if Shows(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// unescape reads the escape that text starts with. For any but a whole \u one, its rune does not show.
func unescape(text string) (r rune, size int) {
	first, ok := codeUnit(text)
	if !ok {
		return 0, min(2, len(text))
	}
	if second, ok := codeUnit(text[6:]); ok && utf16.DecodeRune(first, second) != utf8.RuneError {
		return utf16.DecodeRune(first, second), 12
	}
	return first, 6
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// blanks are drawn as nothing, or stand for something else, though Unicode calls them symbols.
const blanks = "\u2800\ufffc\ufffd\U0001d159"

// Shows reports whether a person would see a character for what it is. Whatever is put
// before people, in a terminal or on the dashboard, spells out all others.
func Shows(r rune) bool {
	return unicode.IsPrint(r) && (r < utf8.RuneSelf ||
		!unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector) && !strings.ContainsRune(blanks, r))
}
