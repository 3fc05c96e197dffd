package rawjson

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
)

// MaxDepth is the deepest nesting that Check accepts.
const MaxDepth = 256

var (
	errInvalid = errors.New("not valid JSON")
	errDeep    = fmt.Errorf("JSON is nested deeper than %d levels", MaxDepth)
)

// Check reports why data is not one JSON value nested at most MaxDepth deep.
func Check(data []byte) error { return CheckMembers(data, nil) }

// CheckMembers is Check, and in the same pass gives member each key, with its
// quotes, each value and each value's [Outline] of the outermost object. It may do
// so before it finds a fault further on.
func CheckMembers(data []byte, member func(key, value, outline []byte)) error {
	end := skipValue(data, skipSpace(data, 0), 0, member, nil)
	switch {
	case end == tooDeep:
		return errDeep
	case end == invalid || skipSpace(data, end) != len(data):
		return errInvalid
	}
	return nil
}

// Each skip function takes the index at which something starts, and returns the
// one after its end, or one of these.
const (
	invalid = -1
	tooDeep = -2
)

func skipSpace(data []byte, i int) int {
	for i < len(data) && data[i] <= ' ' && (data[i] == ' ' || data[i] == '\n' || data[i] == '\t' || data[i] == '\r') {
		i++
	}
	return i
}

func at(data []byte, i int) byte {
	if i < len(data) {
		return data[i]
	}
	return 0
}

func skipValue(data []byte, i, depth int, member func(key, value, outline []byte), o *outliner) int {
	switch at(data, i) {
	case '"':
		end := skipString(data, i)
		if o != nil {
			o.note(data, i+1, end-1)
		}
		return end
	case '{':
		return skipNested(data, i, '}', depth+1, member, o)
	case '[':
		return skipNested(data, i, ']', depth+1, nil, o)
	case 't':
		return skipWord(data, i, "true")
	case 'f':
		return skipWord(data, i, "false")
	case 'n':
		return skipWord(data, i, "null")
	}
	return skipNumber(data, i)
}

// skipNested skips an object or an array.
func skipNested(data []byte, i int, closer byte, depth int, member func(key, value, outline []byte), o *outliner) int {
	if depth > MaxDepth {
		return tooDeep
	}
	if i = skipSpace(data, i+1); at(data, i) == closer {
		return i + 1
	}
	if member != nil {
		o = new(outliner)
	}
	for {
		var key []byte
		if closer == '}' {
			end := skipString(data, i)
			if end < 0 {
				return end
			}
			if key, i = data[i:end], skipSpace(data, end); at(data, i) != ':' {
				return invalid
			}
			i = skipSpace(data, i+1)
		}
		if member != nil {
			*o = outliner{copied: i}
		}
		end := skipValue(data, i, depth, nil, o)
		if end < 0 {
			return end
		}
		if member != nil {
			member(key, data[i:end:end], o.finish(data, i, end))
		}
		switch i = skipSpace(data, end); at(data, i) {
		case closer:
			return i + 1
		case ',':
			i = skipSpace(data, i+1)
		default:
			return invalid
		}
	}
}

func skipWord(data []byte, i int, word string) int {
	if end := i + len(word); end <= len(data) && string(data[i:end]) == word {
		return end
	}
	return invalid
}

func skipNumber(data []byte, i int) int {
	if at(data, i) == '-' {
		i++
	}
	if at(data, i) == '0' {
		i++
	} else {
		i = skipDigits(data, i)
	}
	if i >= 0 && at(data, i) == '.' {
		i = skipDigits(data, i+1)
	}
	if i >= 0 && at(data, i)|0x20 == 'e' {
		if i++; at(data, i) == '+' || at(data, i) == '-' {
			i++
		}
		i = skipDigits(data, i)
	}
	return i
}

func skipDigits(data []byte, start int) int {
	i := start
	for at(data, i)-'0' <= 9 {
		i++
	}
	if i == start {
		return invalid
	}
	return i
}

// skipString goes eight bytes at a time, since a large result is nearly all string.
func skipString(data []byte, i int) int {
	if at(data, i) != '"' {
		return invalid
	}
	for i++; i < len(data); {
		for ; i+8 <= len(data); i += 8 {
			if found := special(binary.LittleEndian.Uint64(data[i:])); found != 0 {
				i += bits.TrailingZeros64(found) / 8
				break
			}
		}
		switch c := at(data, i); {
		case c == '\\' && shortEscape[at(data, i+1)]:
			i += 2
		case c == '"':
			return i + 1
		case c == '\\' && at(data, i+1) == 'u' && hex(at(data, i+2)) && hex(at(data, i+3)) && hex(at(data, i+4)) && hex(at(data, i+5)):
			i += 6
		case c == '\\' || c < ' ':
			return invalid
		default:
			i++
		}
	}
	return invalid
}

var shortEscape = [256]bool{'"': true, '\\': true, '/': true, 'b': true, 'f': true, 'n': true, 'r': true, 't': true}

func hex(c byte) bool { return c-'0' <= 9 || c|0x20-'a' <= 'f'-'a' }

// special sets the top bit of the first of eight bytes that is a quote, a backslash
// or a control character, and maybe of later ones. A byte under n borrows when n is
// taken from it; flipping bit 1 puts the quote just after the control characters.
func special(w uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	return ((w ^ 0x02*ones - 0x21*ones) | (w ^ '\\'*ones - ones)) &^ w & tops
}
