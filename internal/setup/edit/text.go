package edit

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// lineEnd returns the line end that a text uses.
func lineEnd(text string) string {
	if first, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(first, "\r") {
		return "\r\n"
	}
	return "\n"
}

// lineStart returns the offset of the line that offset is in.
func lineStart(text string, offset int) int { return strings.LastIndexByte(text[:offset], '\n') + 1 }

// lineStop returns the offset of that line's end, before any CR or LF.
func lineStop(text string, offset int) int {
	if i := strings.IndexAny(text[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(text)
}

// indentAt returns the indentation of the line that offset is in.
func indentAt(text string, offset int) string {
	line := text[lineStart(text, offset):]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// removeLines removes the lines from start to stop, with one line end.
func removeLines(text string, start, stop int) string {
	if stop == len(text) {
		return strings.TrimSuffix(strings.TrimSuffix(text[:start], "\n"), "\r")
	}
	return text[:start] + strings.TrimPrefix(strings.TrimPrefix(text[stop:], "\r"), "\n")
}

// membersOf returns the members of an [Object] or a map.
func membersOf(value any) (Object, bool) {
	if object, ok := value.(Object); ok {
		return object, true
	}
	values, ok := plain(value).(map[string]any)
	var object Object
	for _, key := range slices.Sorted(maps.Keys(values)) {
		object = append(object, Member{key, values[key]})
	}
	return object, ok
}

// inline writes a value on one line. With the right separator, JSON's form is TOML's and YAML's too.
func inline(value any, separator string) string {
	var parts []string
	if members, ok := membersOf(value); ok {
		for _, m := range members {
			parts = append(parts, inline(m.Key, separator)+separator+inline(m.Value, separator))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if items, ok := plain(value).([]any); ok {
		for _, item := range items {
			parts = append(parts, inline(item, separator))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // what does not encode is not read back either
	return strings.TrimSpace(text.String())
}
