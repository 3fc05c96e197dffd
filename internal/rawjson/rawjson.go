// Package rawjson checks and encodes JSON without decoding it, so that every
// field, digit and key order survives.
package rawjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// MaxDepth is the deepest nesting that Check accepts.
const MaxDepth = 256

// Check reports why data is not one JSON value nested at most MaxDepth deep.
func Check(data []byte) error {
	// Depth goes first because the validator recurses.
	if tooDeep(data) {
		return fmt.Errorf("JSON is nested deeper than %d levels", MaxDepth)
	}
	if !gjson.ValidBytes(data) {
		return errors.New("not valid JSON")
	}
	return nil
}

func tooDeep(data []byte) bool {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= MaxDepth {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inString && c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			if depth++; depth > MaxDepth {
				return true
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return false
}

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
