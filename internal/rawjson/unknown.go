package rawjson

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Unknown returns the paths, such as "limits.burst", of the members of data that a T
// has no field for. An array's index and a map's key are not part of a path.
func Unknown[T any](data []byte) []string {
	paths := unknown(reflect.TypeFor[T](), gjson.ParseBytes(data), "")
	slices.Sort(paths)
	return slices.Compact(paths)
}

func unknown(t reflect.Type, value gjson.Result, prefix string) (paths []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return unknown(t.Elem(), value, prefix)
	case reflect.Slice, reflect.Map:
		for _, element := range value.ForEach {
			paths = append(paths, unknown(t.Elem(), element, prefix)...)
		}
	case reflect.Struct:
		for name, member := range value.Map() {
			if _, field := fieldOf(t, name); field != nil {
				paths = append(paths, unknown(field, member, prefix+name+".")...)
			} else {
				paths = append(paths, prefix+name)
			}
		}
	}
	return paths
}

// Identities has, for some types, the path of the member that tells one value from
// another. A value with a new identity has replaced the old one, and keeps nothing of it.
type Identities map[reflect.Type]string

// KeepUnknown returns next, the encoding of a T that was read from old and changed, with
// the members of old that a T has no field for, at any depth. Those inside a pointer or
// a map's entry that next lacks go with it. An array's elements are matched by identity.
func KeepUnknown[T any](old, next []byte, ids Identities) []byte {
	if len(Unknown[T](old)) == 0 {
		return next
	}
	return ids.keep(reflect.TypeFor[T](), gjson.ParseBytes(old), gjson.ParseBytes(next))
}

// keep returns nil if next does not exist and nothing is left of old.
func (ids Identities) keep(t reflect.Type, old, next gjson.Result) json.RawMessage {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer && next.IsObject():
		return ids.keep(t.Elem(), old, next)
	case kind == reflect.Struct && old.IsObject() && ids.same(t, old, next):
		return ids.keepFields(t, old, next)
	case kind == reflect.Map && next.IsObject():
		before, entries := old.Map(), map[string]json.RawMessage{}
		for key, entry := range next.Map() {
			entries[key] = ids.keep(t.Elem(), before[key], entry)
		}
		return encode(entries)
	case kind == reflect.Slice && next.IsArray() && ids[t.Elem()] != "":
		before, elements := map[string]gjson.Result{}, []json.RawMessage{}
		for _, element := range old.Array() {
			before[element.Get(ids[t.Elem()]).String()] = element
		}
		for _, element := range next.Array() {
			elements = append(elements, ids.keep(t.Elem(), before[element.Get(ids[t.Elem()]).String()], element))
		}
		return encode(elements)
	case next.Exists():
		return json.RawMessage(next.Raw)
	}
	return nil
}

func (ids Identities) same(t reflect.Type, old, next gjson.Result) bool {
	return ids[t] == "" || old.Get(ids[t]).String() == next.Get(ids[t]).String()
}

// keepFields also serves a struct that was left out of next for being zero.
func (ids Identities) keepFields(t reflect.Type, old, next gjson.Result) json.RawMessage {
	after, members := next.Map(), map[string]json.RawMessage{}
	for name, member := range after {
		members[name] = json.RawMessage(member.Raw)
	}
	for spelled, member := range old.Map() {
		if name, field := fieldOf(t, spelled); field != nil {
			members[name] = ids.keep(field, member, after[name])
		} else {
			members[spelled] = json.RawMessage(member.Raw)
		}
	}
	maps.DeleteFunc(members, func(_ string, member json.RawMessage) bool { return member == nil })
	if len(members) == 0 && !next.Exists() {
		return nil
	}
	return encode(members)
}

// fieldOf returns the name and type of the field that a decoder puts a member in, or a
// nil type. Like a decoder, it ignores case.
func fieldOf(t reflect.Type, member string) (string, reflect.Type) {
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous:
			if name, inner := fieldOf(field.Type, member); inner != nil {
				return name, inner
			}
		case field.IsExported() && name != "-" && strings.EqualFold(cmp.Or(name, field.Name), member):
			return cmp.Or(name, field.Name), field.Type
		}
	}
	return "", nil
}

func encode[T any](parts T) json.RawMessage {
	data, _ := Marshal(parts) // they are pieces of JSON that a decoder has accepted
	return data
}
