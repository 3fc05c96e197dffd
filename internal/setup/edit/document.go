// Package edit changes the members of an object in a JSON, TOML or YAML file, and
// leaves every other byte as it is: comments, order, indentation, line ends and encoding.
//
// Values are those of encoding/json, with numbers as [json.Number]. Every change is
// read back, and refused unless the file then holds exactly what was meant.
package edit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

// Member is a key with its value. A nil value stands for a key that is absent.
type Member struct {
	Key   string `json:"key"`
	Value any    `json:"value"`
}

// Object is a value whose keys are written in the order given.
type Object []Member

// syntax is what differs between JSON, TOML and YAML.
type syntax struct {
	decode func(text string) (any, error)
	// set and remove each change one key of the object at a path.
	set    func(text string, at []string, m Member) (string, error)
	remove func(text string, at []string, key string) (string, error)
	// span returns where that object is, in a syntax in which it can be read by itself.
	span func(text string, at []string) (start, end int, err error)
}

// Document is a file's text with the values in it. The zero value holds nothing.
type Document struct {
	syntax   syntax
	encoding encoding.Encoding
	text     string
	top      any
}

var errLayout = errors.New("the entry is laid out in a way that cannot be edited without loss")

// Parse reads a file whose syntax the path's extension gives. The parsers' own errors
// may quote a secret and are dropped, so a caller first has package config explain them.
func Parse(path string, data []byte) (*Document, error) {
	d := &Document{syntax: jsonSyntax, encoding: encodingOf(data)}
	switch strings.ToLower(filepath.Ext(path)) {
	case ".toml":
		d.syntax = tomlSyntax
	case ".yaml", ".yml":
		d.syntax = yamlSyntax
	}
	text, err := d.encoding.NewDecoder().Bytes(data)
	d.text = string(text)
	if err != nil || !bytes.Equal(d.Bytes(), data) {
		return nil, errors.New("its text is not valid UTF-8 or UTF-16")
	}
	if d.top, err = d.syntax.decode(d.text); err != nil {
		return nil, errors.New("it is not valid JSON, TOML or YAML")
	}
	return d, nil
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte{0xef, 0xbb, 0xbf}):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return unicode.UTF8
}

// Bytes returns the file, in the encoding that it came in.
func (d *Document) Bytes() []byte {
	if d.encoding == nil {
		return nil
	}
	data, _ := d.encoding.NewEncoder().Bytes([]byte(d.text)) // Unicode holds any text
	return data
}

// Get returns the value at a path, or nil. In a list, a key picks the item of that "name".
func (d *Document) Get(at ...string) any {
	value := d.top
	for _, key := range at {
		switch v := value.(type) {
		case map[string]any:
			value = v[key]
		case []any:
			value = nil
			if i := indexNamed(v, key); i >= 0 {
				value = v[i]
			}
		default:
			return nil
		}
	}
	return value
}

// Object returns the object at a path, or nil if there is none.
func (d *Document) Object(at ...string) map[string]any {
	object, _ := d.Get(at...).(map[string]any)
	return object
}

func indexNamed(items []any, name string) int {
	return slices.IndexFunc(items, func(item any) bool {
		object, _ := item.(map[string]any)
		return object["name"] == name
	})
}

// Change sets the members of the object at a path, and removes those with no value.
// Comments inside a value that goes are kept. After an error the document is as it was.
func (d *Document) Change(at []string, members []Member) (patch Patch, err error) {
	err = d.within(at, members, func(part *Document, at []string) error {
		patch, err = part.change(at, members)
		return err
	})
	return patch, err
}

// within has edit give an object its members, in as small a part of the document as can be read
// by itself. Claude Code's file can have megabytes, and an entry for each of many projects.
func (d *Document) within(at []string, members []Member, edit func(part *Document, at []string) error) error {
	if d.Object(at...) == nil {
		return errors.New("the entry is no longer there")
	}
	if d.syntax.span == nil {
		return edit(d, at)
	}
	start, end, err := d.syntax.span(d.text, at)
	if err != nil {
		return errLayout
	}
	layout := lineEnd(d.text) + indentAt(d.text, start)
	part := &Document{syntax: d.syntax, text: layout + d.text[start:end], top: d.Get(at...)}
	if err := edit(part, nil); err != nil {
		return err
	}
	d.text, d.top = d.text[:start]+strings.TrimSpace(part.text)+d.text[end:], changed(d.top, at, members)
	return nil
}

func (d *Document) change(at []string, members []Member) (Patch, error) {
	object, text := d.Object(at...), d.text
	var err error
	// Removals come last, so that a new key always has a neighbour to be written beside.
	for _, m := range members {
		if err == nil && m.Value != nil && !Equal(object[m.Key], m.Value) {
			text, err = d.syntax.set(text, at, m)
		}
	}
	for _, m := range members {
		if _, ok := object[m.Key]; err == nil && m.Value == nil && ok {
			text, err = d.syntax.remove(text, at, m.Key)
		}
	}
	patch := patchBetween(d.text, text)
	if err != nil || !d.accept(text, at, members) {
		return Patch{}, errLayout
	}
	return patch, nil
}

// accept takes text as the document's, if it differs in no value but these members.
func (d *Document) accept(text string, at []string, members []Member) bool {
	top, err := d.syntax.decode(text)
	if err != nil || !reflect.DeepEqual(top, changed(d.top, at, members)) {
		return false
	}
	d.text, d.top = text, top
	return true
}

// changed returns a copy of value with the members of the object at a path changed.
func changed(value any, at []string, members []Member) any {
	if items, ok := value.([]any); ok {
		items = slices.Clone(items)
		i := indexNamed(items, at[0])
		items[i] = changed(items[i], at[1:], members)
		return items
	}
	object, _ := value.(map[string]any)
	object = maps.Clone(object)
	if len(at) > 0 {
		object[at[0]] = changed(object[at[0]], at[1:], members)
		return object
	}
	for _, m := range members {
		if m.Value == nil {
			delete(object, m.Key)
		} else {
			object[m.Key] = plain(m.Value)
		}
	}
	return object
}

// Equal reports whether two values would be the same as JSON.
func Equal(a, b any) bool { return reflect.DeepEqual(plain(a), plain(b)) }

// plain returns a value as it would be read from JSON, or nil if JSON cannot hold it.
func plain(value any) (read any) {
	data, err := json.Marshal(value)
	if err != nil {
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	_ = decoder.Decode(&read) // it was just encoded
	return read
}

// MarshalJSON keeps the order of the keys.
func (o Object) MarshalJSON() ([]byte, error) {
	return fmt.Append(nil, inline(o, ": ")), nil
}
