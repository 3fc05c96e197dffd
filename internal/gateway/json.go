package gateway

import (
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// JSON is held in strings here, which can be cut and shared without copying.

func quote(s string) string { return string(rawjson.AppendString(nil, s)) }

// bytesOf lends a string to something that only reads it.
func bytesOf(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s)) //nolint:gosec // the contract is stated above
}

// member is a key and a JSON value. With no value it stands for the key's absence.
type member struct{ key, value string }

// with returns an object with members replaced in place, added at the end or
// removed. Everything else keeps its bytes and its order. What is not an object
// counts as an empty one.
func with(object gjson.Result, members ...member) string {
	var b strings.Builder
	size := len(object.Raw) + 2
	for _, m := range members {
		size += len(m.key) + len(m.value) + 4
	}
	b.Grow(size)
	b.WriteByte('{')
	write := func(key, value string) {
		if value == "" {
			return
		}
		if b.Len() > 1 {
			b.WriteByte(',')
		}
		b.WriteString(key)
		b.WriteByte(':')
		b.WriteString(value)
	}
	var placed uint64
	if object.IsObject() {
		object.ForEach(func(key, value gjson.Result) bool {
			for i, m := range members {
				if m.key == key.Str {
					if placed&(1<<i) == 0 { // a second of that key would contradict the first
						write(key.Raw, m.value)
					}
					placed |= 1 << i
					return true
				}
			}
			write(key.Raw, value.Raw)
			return true
		})
	}
	for i, m := range members {
		if placed&(1<<i) == 0 && m.value != "" {
			write(quote(m.key), m.value)
		}
	}
	b.WriteByte('}')
	return b.String()
}

// object returns the object that has these members.
func object(members ...member) string { return with(gjson.Result{}, members...) }

func array(values []string) string { return "[" + strings.Join(values, ",") + "]" }

// get returns an object's member by a key that may hold the characters of a path.
func get(object gjson.Result, key string) (found gjson.Result) {
	object.ForEach(func(k, v gjson.Result) bool {
		if k.Str == key {
			found = v
		}
		return k.Str != key
	})
	return found
}

// mentions reports whether JSON text may have a word of ASCII letters, however
// it is escaped. It is far quicker than parsing a large result.
func mentions(text, word string) bool {
	if strings.Contains(text, word) {
		return true
	}
	for {
		_, rest, ok := strings.Cut(text, `\u00`)
		if !ok || rest == "" {
			return false
		}
		if '4' <= rest[0] && rest[0] <= '7' {
			return true
		}
		text = rest
	}
}

var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

// oneLine returns JSON text without line breaks, which in valid JSON are only
// ever spacing.
func oneLine(text string) string {
	if strings.IndexByte(text, '\n') < 0 && strings.IndexByte(text, '\r') < 0 {
		return text
	}
	return lineBreaks.Replace(text)
}
