// Package goldentest pins JSON formats to files that are written by hand. There is
// no flag that rewrites them: a released name may never change.
package goldentest

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Pin checks that testdata/NAME.json is read into a T and written back unchanged,
// and that it sets every field, so that a new one must be added to it.
func Pin[T any](tb testing.TB, name string) {
	tb.Helper()
	path := filepath.Join("testdata", name+".json")
	golden, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		tb.Fatal(err)
	}
	var value T
	if err := json.Unmarshal(golden, &value); err != nil {
		tb.Fatalf("%s can no longer be read: %v", path, err)
	}
	written, err := json.Marshal(value)
	if err != nil {
		tb.Fatal(err)
	}
	if diff := cmp.Diff(tree(golden), tree(written)); diff != "" {
		tb.Errorf("the format has changed (-%s +now):\n%s", path, diff)
	}
	set := map[string]bool{}
	noteFields(reflect.ValueOf(value), set)
	for field, isSet := range set {
		if !isSet {
			tb.Errorf("%s does not pin %s", path, field)
		}
	}
}

func tree(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // it has been read or written as JSON already
	return value
}

// noteFields notes, for each encoded field in v, whether any value of its type sets it.
func noteFields(v reflect.Value, set map[string]bool) {
	switch v.Kind() {
	case reflect.Pointer:
		noteFields(v.Elem(), set)
	case reflect.Slice, reflect.Map:
		for _, element := range v.Seq2() {
			noteFields(element, set)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				name := v.Type().String() + "." + field.Name
				set[name] = set[name] || !value.IsZero()
				noteFields(value, set)
			}
		}
	}
}
