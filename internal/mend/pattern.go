package mend

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// maxPattern is well below the size at which JavaScript engines give up.
const maxPattern = 16 << 10

// set stands for an escape such as \d, which cannot be the end of a range.
const set rune = -1

var (
	quantifier    = lazyregexp.New(`^(?:[*+?]|\{(\d{1,9})(?:,(\d{0,9}))?\})\??`)
	lookaround    = lazyregexp.New(`^\(\?<?[=!]`)
	group         = lazyregexp.New(`^\((\?:|\?<([\pL_$][\pL\d_$]*)>)?`)
	assertion     = lazyregexp.New(`^(?:[|^$]|\\[bB])`)
	backReference = lazyregexp.New(`^\\(?:([1-9]\d*)|k<([^>]+)>)`)
	property      = lazyregexp.New(`^[pP]\{(?:(\w+)=)?(\w+)\}`)
	controlEscape = lazyregexp.New(`^c([A-Za-z])`)
	surrogatePair = lazyregexp.New(`^u([dD][89abAB][[:xdigit:]]{2})\\u([dD][c-fC-F][[:xdigit:]]{2})`)
	hexEscape     = lazyregexp.New(`^(?:x([[:xdigit:]]{2})|u([[:xdigit:]]{4})|u\{([[:xdigit:]]{1,6})\})`)

	binaryProperties = strings.Fields(`Any ASCII Assigned Alphabetic Lowercase Uppercase White_Space Hex_Digit ASCII_Hex_Digit
		ID_Start ID_Continue XID_Start XID_Continue Ideographic Emoji Emoji_Component Emoji_Modifier Emoji_Modifier_Base
		Emoji_Presentation Extended_Pictographic Regional_Indicator`)
)

// isPattern reports whether JavaScript takes text for a regular expression with the flag
// u, as Ajv has it. Go's syntax is both wider and narrower, so regexp cannot tell.
func isPattern(text string) bool {
	p := patternReader{rest: text}
	ok := len(text) <= maxPattern
	for ok && p.rest != "" {
		ok = p.term()
	}
	return ok && len(p.open) == 0 && p.highest <= p.groups &&
		!slices.ContainsFunc(p.wanted, func(name string) bool { return !slices.Contains(p.names, name) })
}

type patternReader struct {
	rest       string
	repeatable bool   // whether a quantifier may come next
	open       []bool // for each open group, whether it will be repeatable
	// The groups that there are, and those that are referred to.
	groups, highest int
	names, wanted   []string
}

// take reads past a form, and returns its submatches or nil.
func (p *patternReader) take(form *lazyregexp.Regexp) []string {
	m := form.FindStringSubmatch(p.rest)
	if m != nil {
		p.rest = p.rest[len(m[0]):]
	}
	return m
}

func (p *patternReader) skip(prefix string) (found bool) {
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

func (p *patternReader) term() bool {
	repeatable := p.repeatable
	p.repeatable = false
	if m := p.take(quantifier); m != nil {
		return repeatable && (m[2] == "" || number(m[1], 10) <= number(m[2], 10))
	}
	if p.take(assertion) != nil {
		return true
	}
	if p.take(lookaround) != nil {
		p.open = append(p.open, false)
		return true
	}
	if m := p.take(group); m != nil {
		p.open = append(p.open, true)
		if m[1] != "?:" {
			p.groups++
		}
		repeated := m[2] != "" && slices.Contains(p.names, m[2])
		p.names = append(p.names, m[2])
		return !repeated
	}

	p.repeatable = true
	if m := p.take(backReference); m != nil {
		if m[2] != "" {
			p.wanted = append(p.wanted, m[2])
		}
		p.highest = max(p.highest, int(number(m[1], 10)))
		return true
	}
	switch {
	case len(p.open) > 0 && p.skip(")"):
		p.repeatable, p.open = p.open[len(p.open)-1], p.open[:len(p.open)-1]
		return true
	case p.skip("["):
		return p.class()
	case strings.ContainsAny(p.rest[:1], ")]{}"):
		return false
	}
	_, ok := p.character()
	return ok
}

// class reads what follows a [.
func (p *patternReader) class() bool {
	p.skip("^")
	for !p.skip("]") {
		low, ok := p.classCharacter()
		if !ok {
			return false
		}
		if strings.HasPrefix(p.rest, "-]") || !p.skip("-") {
			continue
		}
		if high, ok := p.classCharacter(); !ok || low == set || high < low {
			return false
		}
	}
	return true
}

func (p *patternReader) classCharacter() (rune, bool) {
	switch {
	case p.skip(`\-`):
		return '-', true
	case p.skip(`\b`):
		return '\b', true
	case p.skip(string(utf8.RuneError)): // perhaps half a surrogate pair, whose value decoding lost
		return set, true
	}
	return p.character()
}

// character reads one character, or an escape for one or for a set.
func (p *patternReader) character() (rune, bool) {
	escaped := p.skip(`\`)
	if escaped {
		if m := p.take(property); m != nil {
			return set, isProperty(m[1], m[2])
		}
		if m := p.take(controlEscape); m != nil {
			return rune(m[1][0] % 32), true
		}
		if m := p.take(surrogatePair); m != nil {
			return utf16.DecodeRune(number(m[1], 16), number(m[2], 16)), true
		}
		if m := p.take(hexEscape); m != nil {
			r := number(cmp.Or(m[1:]...), 16)
			return r, r <= unicode.MaxRune
		}
	}
	r, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	switch control := strings.IndexRune("tnvfr", r); {
	case size == 0 || !escaped:
		return r, size > 0
	case control >= 0:
		return rune("\t\n\v\f\r"[control]), true
	case r == '0':
		return 0, strings.TrimLeft(p.rest, "0123456789") == p.rest
	case strings.ContainsRune("dDsSwW", r):
		return set, true
	}
	return r, strings.ContainsRune(`^$\.*+?()[]{}|/`, r)
}

func isProperty(name, value string) bool {
	category := unicode.Categories[value] != nil || unicode.CategoryAliases[value] != ""
	switch name {
	case "":
		return category || slices.Contains(binaryProperties, value)
	case "gc", "General_Category":
		return category
	case "sc", "Script", "scx", "Script_Extensions":
		return unicode.Scripts[value] != nil
	}
	return false
}

// number returns the value of digits, the largest rune if it is more, or 0 for none.
func number(digits string, base int) rune {
	n, _ := strconv.ParseInt(digits, base, 32)
	return rune(n)
}
