package rawjson

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"
)

// Member is a key with a raw JSON value. With no value it stands for the key's absence.
type Member struct {
	Key, Value string
	// AnyCase has it replace keys that differ in case too, which some parsers would
	// take for it.
	AnyCase bool
}

// Set returns the member with that key and raw value.
func Set(key, value string) Member { return Member{Key: key, Value: value} }

// Remove returns the member that stands for the key's absence.
func Remove(key string) Member { return Member{Key: key} }

// Object returns the object that has these members.
func Object(members ...Member) string { return With(gjson.Result{}, members...) }

// Array returns the array of these raw values.
func Array(values []string) string { return "[" + strings.Join(values, ",") + "]" }

// With returns a valid object with members replaced in place, added at the end or
// removed. Everything else keeps its bytes, its order and its spacing. What is not
// an object counts as an empty one.
func With(object gjson.Result, members ...Member) string {
	size := len(object.Raw) + 2
	for _, m := range members {
		size += len(m.Key) + len(m.Value) + 4
	}
	return Text(AppendWith(make([]byte, 0, size), object, members...))
}

// AppendWith appends what [With] returns.
func AppendWith(dst []byte, object gjson.Result, members ...Member) []byte {
	text := "{}"
	if object.IsObject() {
		text = object.Raw
	}
	var few [16]bool
	placed := append(few[:0], make([]bool, len(members))...)
	dst = append(dst, '{')
	done, empty := 1, true // how much of text has been dealt with, and whether none of it was kept
	gjson.Parse(text).ForEach(func(key, value gjson.Result) bool {
		before, raw := text[done:key.Index], value.Raw
		if empty && done > 1 {
			before = "" // the comma after members that were removed
		}
		done = value.Index + len(value.Raw)
		if i := replacing(members, key.Str); i >= 0 {
			// A second of that key would contradict the first.
			if placed[i] || members[i].Value == "" || members[i].Key != key.Str {
				return true
			}
			raw, placed[i] = members[i].Value, true
		}
		dst = append(append(append(dst, before...), text[key.Index:value.Index]...), raw...)
		empty = false
		return true
	})
	rest, _, _ := strings.Cut(text[done:], "}")
	dst = append(append(dst, rest...), '}')
	for i, m := range members {
		if !placed[i] && m.Value != "" {
			dst = AppendMember(dst, m.Key, m.Value)
		}
	}
	return dst
}

// replacing returns the index of the member that takes the place of key, or -1.
func replacing(members []Member, key string) int {
	for i, m := range members {
		if m.Key == key || m.AnyCase && strings.EqualFold(m.Key, key) {
			return i
		}
	}
	return -1
}

// AppendMember adds a member to the object that dst ends with, without reading that
// object. The key must be new to it.
func AppendMember[Raw string | []byte](dst []byte, key string, value Raw) []byte {
	dst = dst[:len(dst)-1]
	if open := bytes.TrimRight(dst, " \t\r\n"); open[len(open)-1] != '{' {
		dst = append(dst, ',')
	}
	return append(append(append(AppendString(dst, key), ':'), value...), '}')
}
