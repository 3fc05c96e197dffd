package rules

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxValues bounds the memory that reading one call takes.
const maxValues = 250_000

// Why JSON is refused. Each completes "the call cannot be judged, since".
var (
	errNotUnicode = errors.New("it has text that is not valid Unicode, which servers read differently")
	errKeyTwice   = errors.New("it has a key twice, or two that differ only in case, and servers differ on which one counts")
	errKeyWithNUL = errors.New("it has a key with a NUL character, at which some servers stop reading")
	errKeyCase    = errors.New("it has a key in another case than expected, which only some servers accept")
	errInexact    = errors.New("it has a number that is too large or too precise to be compared exactly")
)

// inexact stands for a number that CEL cannot hold, and for a list that has one. It denies
// the call only if a rule looks it up.
type inexact struct{ types.Null }

// reader turns JSON into CEL's values in one pass, with no copy of a string that has no escape.
type reader struct {
	text   string // what is left
	values int
	// doubt is where the objects report a lookup that has no sure answer.
	doubt *error
}

// readJSON fails on whatever two servers could read in two ways.
func readJSON(data []byte, doubt *error) (ref.Val, error) {
	if err := rawjson.Check(data); err != nil {
		return nil, fmt.Errorf("it cannot be read: %w", err)
	}
	if !utf8.Valid(data) {
		return nil, errNotUnicode
	}
	r := reader{text: rawjson.Text(data), doubt: doubt}
	return r.value()
}

// peek returns the first byte of the next token. The text is valid, so separators say nothing.
func (r *reader) peek() byte {
	r.text = strings.TrimLeft(r.text, " \t\r\n,:")
	return r.text[0]
}

func (r *reader) take(n int) string {
	token := r.text[:n]
	r.text = r.text[n:]
	return token
}

func (r *reader) value() (ref.Val, error) {
	r.values++
	if r.values > maxValues {
		return nil, fmt.Errorf("it has more than %d values", maxValues)
	}
	switch r.peek() {
	case '{':
		return r.object()
	case '[':
		return r.list()
	case '"':
		text, err := r.string()
		return types.String(text), err
	}
	end := strings.IndexAny(r.text, " \t\r\n,]}")
	if end < 0 {
		end = len(r.text)
	}
	switch token := r.take(end); token {
	case "null":
		return types.NullValue, nil
	case "true", "false":
		return types.Bool(token == "true"), nil
	default:
		return number(token), nil
	}
}

func (r *reader) object() (ref.Val, error) {
	o := &object{doubt: r.doubt, bytes: len(r.text)}
	for r.take(1); r.peek() != '}'; {
		key, err := r.string()
		if err != nil {
			return nil, err
		}
		value, err := r.value()
		if err != nil {
			return nil, err
		}
		if strings.Contains(key, "\x00") {
			return nil, errKeyWithNUL
		}
		o.members = append(o.members, member{key, foldCase(key), value})
	}
	r.take(1)
	o.bytes -= len(r.text)
	return o, o.sort()
}

func (r *reader) list() (ref.Val, error) {
	var items []ref.Val
	exact := true
	for r.take(1); r.peek() != ']'; {
		item, err := r.value()
		if err != nil {
			return nil, err
		}
		items, exact = append(items, item), exact && !isInexact(item)
	}
	r.take(1)
	if !exact {
		return inexact{}, nil
	}
	return types.NewRefValList(types.DefaultTypeAdapter, items), nil
}

func isInexact(v ref.Val) bool {
	_, is := v.(inexact)
	return is
}

func (r *reader) string() (string, error) {
	end, escaped := 1, false
	for r.text[end] != '"' {
		if r.text[end] != '\\' {
			end++
			continue
		}
		size := escapeSize(r.text[end:])
		if size == 0 {
			return "", errNotUnicode
		}
		end, escaped = end+size, true
	}
	quoted := r.take(end + 1)
	if escaped {
		return gjson.Parse(quoted).Str, nil
	}
	return quoted[1:end], nil
}

// escapeSize returns the length of the escape that text starts with, or 0 for half a surrogate pair.
func escapeSize(text string) int {
	const size = len(`\u0000`)
	unit := func(text string) rune {
		if !strings.HasPrefix(text, `\u`) {
			return -1
		}
		n, _ := strconv.ParseUint(text[2:size], 16, 16) // the text is valid
		return rune(n)
	}
	switch first := unit(text); {
	case first < 0:
		return len(`\n`)
	case !utf16.IsSurrogate(first):
		return size
	case utf16.DecodeRune(first, unit(text[size:])) != utf8.RuneError:
		return 2 * size
	}
	return 0
}

// number gives a value one type however it is spelt: 1000, 1000.0 and 1e3 are the same int.
func number(token string) ref.Val {
	if !strings.ContainsAny(token, ".eE") {
		return integer(token)
	}
	f, err := strconv.ParseFloat(token, 64)
	if err != nil {
		return inexact{}
	}
	if f != math.Trunc(f) || f < math.MinInt64 || f > math.MaxUint64 {
		return types.Double(f)
	}
	// One that only rounds to a whole number is another number to a server that reads decimals.
	whole := strconv.FormatFloat(f, 'f', 0, 64)
	if significantDigits(token) != significantDigits(whole) {
		return inexact{}
	}
	return integer(whole)
}

func integer(digits string) ref.Val {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return types.Int(n)
	}
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return types.Uint(n)
	}
	return inexact{}
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}
