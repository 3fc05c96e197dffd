package rawjson

import (
	"fmt"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// View parses valid JSON without copying it. The result, and every string taken
// from it, is good only while data stays unchanged.
func View(data []byte) gjson.Result { return gjson.Parse(Text(data)) }

// Text returns data as a string without copying it. Data must not change afterwards.
func Text(data []byte) string {
	return unsafe.String(unsafe.SliceData(data), len(data)) //nolint:gosec // the contract is stated above
}

// Bytes lends a string to something that only reads it.
func Bytes(text string) []byte {
	return unsafe.Slice(unsafe.StringData(text), len(text)) //nolint:gosec // the contract is stated above
}

// Get returns an object's first member called key, which is not read as a path.
func Get(object gjson.Result, key string) (found gjson.Result) {
	if !object.IsObject() {
		return found
	}
	object.ForEach(func(k, v gjson.Result) bool {
		if k.Str == key {
			found = v
		}
		return k.Str != key
	})
	return found
}

// Only returns the member of an object called key. It fails if another member
// could be taken for it: parsers disagree on which of two equal keys wins, and
// some ignore case, so a check of one value could be followed by use of the other.
func Only(object gjson.Result, key string) (gjson.Result, error) {
	var found gjson.Result
	var err error
	object.ForEach(func(k, v gjson.Result) bool {
		if !strings.EqualFold(k.Str, key) {
			return true
		}
		if found.Exists() || k.Str != key {
			err = fmt.Errorf("%q must appear once, in that spelling", key)
		}
		found = v
		return err == nil
	})
	return found, err
}
