package calls

import (
	"cmp"
	"hash/maphash"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	struckArgument = "[argument]"
	// A value shorter than shortestValue is not looked for, and a longer one by its first valueStart bytes.
	shortestValue, valueStart = 3, 24
	maxArgumentParts          = 200
)

var inputSeed = sync.OnceValue(maphash.MakeSeed)

// arguments are the parts of a failed call that its error may quote.
type arguments struct {
	raw           string
	names, values []string
}

func readArguments(params []byte) arguments {
	given := rawjson.View(params).Get("arguments")
	a, left := arguments{raw: given.Raw}, maxArgumentParts
	var visit func(key, value gjson.Result) bool
	visit = func(key, value gjson.Result) bool {
		left--
		if key.Str != "" {
			a.names = append(a.names, key.Str)
		}
		switch text := cmp.Or(value.Str, value.Raw); {
		case value.Type == gjson.JSON && left > 0:
			value.ForEach(visit)
		case value.Type == gjson.String || value.Type == gjson.Number:
			// An error's text is kept on one line.
			a.values = append(a.values, strings.Join(strings.Fields(text[:min(len(text), maxSaid)]), " "))
		}
		return left > 0
	}
	visit(gjson.Result{}, given)
	visit(gjson.Result{}, rawjson.View(params).Get("uri"))
	return a
}

func (a arguments) given() bool { return len(a.names)+len(a.values) > 0 }

// namedIn reports whether text has the name of an argument in quotes.
func (a arguments) namedIn(text string) bool {
	return slices.ContainsFunc(a.names, func(name string) bool {
		return strings.Contains(text, `"`+name+`"`) || strings.Contains(text, "'"+name+"'") || strings.Contains(text, "`"+name+"`")
	})
}

// strike returns text without the values that it quotes, whole or cut short.
func (a arguments) strike(text string) string {
	hidden := make([]bool, len(text))
	for _, value := range a.values {
		start := value[:min(len(value), valueStart)]
		for at := 0; len(value) >= shortestValue && at < len(text); at++ {
			if !strings.HasPrefix(text[at:], start) {
				continue
			}
			end := at + len(start)
			if start == value && (insideWord(text, at) || insideWord(text, end)) {
				continue
			}
			for end < len(text) && end-at < len(value) && text[end] == value[end-at] {
				end++
			}
			for i := at; i < end; i++ {
				hidden[i] = true
			}
		}
	}
	var b strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			b.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString(struckArgument)
		}
	}
	return strings.ToValidUTF8(b.String(), "")
}

// insideWord reports whether a place in text is between two letters or digits of ASCII.
func insideWord(text string, at int) bool {
	inWord := func(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }
	return at > 0 && at < len(text) && inWord(text[at-1]) && inWord(text[at])
}
