// Package rawjson checks, reads and changes JSON without decoding it, so that every
// field, digit and key order survives. [Check] comes first, since the rest takes its
// input to be valid. [View], [Get] and [Only] read, and [With] changes an object.
package rawjson

import (
	"bytes"
	"encoding/json"
	"unicode/utf8"
)

// Marshal is json.Marshal without HTML escaping, which would rewrite the raw
// values inside v.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(buf.Bytes(), []byte("\n")), nil
}

// Quote returns s as a JSON string.
func Quote(s string) string { return Text(AppendString(make([]byte, 0, len(s)+2), s)) }

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c > '~' || c == '"' || c == '\\' {
			if !utf8.ValidString(s) {
				// The encoder would escape the replacement character that it puts
				// for a bad byte, though not one that was there already.
				s = string([]rune(s))
			}
			quoted, _ := Marshal(s) // a string always encodes
			return append(dst, quoted...)
		}
	}
	return append(append(append(dst, '"'), s...), '"')
}
