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
// numbers stay as they are. Its escapes are not those of [SpellText], some of which JSON lacks.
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
		case r < ' ' || Shows(r): // a control is only between tokens
			b.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
		json = json[size:]
	}
	return b.String()
}

// SpellText returns plain text with an escape, as Go writes it, for every character that does
// not show and every byte that is not text. The dashboard's dom.js writes the same escapes.
func SpellText(text string) string { return SpellTextBut(text, "") }

// SpellTextBut is [SpellText], but leaves in the characters of keep. If U+FFFD is among them,
// it also takes the place of a byte that is not text.
func SpellTextBut(text, keep string) string {
	var b strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if Shows(r) || strings.ContainsRune(keep, r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		}
		text = text[size:]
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
