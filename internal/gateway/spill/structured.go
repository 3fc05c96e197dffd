package spill

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// noteKey is the member of structured content that says that it was shortened.
	noteKey = "toolberthNote"
	// maxOptional bounds the optional members of one object that are considered.
	maxOptional = 1000
	// maxNesting bounds the levels that are shortened, since each reads all that is below it.
	// A schema that is offered requires nothing so deep.
	maxNesting = 2 * maxDepth
	// leastShare is the room below which a member is hardly worth having.
	leastShare = 200
)

func structuredRoom(limit int) int { return limit / 4 }

// shortenStructured returns a form of structured content that fits its schema and takes at most
// room bytes besides the note, or "" if it finds none. Values are cut or left out, never made up.
func shortenStructured(value gjson.Result, schema string, room int, note string) string {
	r, valid := rootRules(schema), validator(schema)
	unchecked := ""
	for _, target := range [...]int{room, room / 2, room / 4, 0} {
		var s shortener
		short := s.value(value, r, target)
		if len(short) > room {
			continue
		}
		noted := withNote(short, r, note)
		for _, form := range [...]string{noted, short} {
			if valid != nil && valid(form) {
				return form
			}
		}
		// This serves where there is no validator, and for a value that never did fit its schema.
		if unchecked == "" && !s.unsure {
			unchecked = noted
		}
	}
	return unchecked
}

// shortener makes values shorter within their rules.
type shortener struct {
	// unsure is set once it has changed a value under rules that it cannot judge.
	unsure bool
	depth  int
}

// value returns v in room bytes, or in as few more as its rules allow.
func (s *shortener) value(v gjson.Result, r rules, room int) string {
	if len(v.Raw) <= room || s.depth == maxNesting || slices.ContainsFunc(r.listed(), func(listed gjson.Result) bool {
		return len(v.Raw) <= charBytes*len(listed.Raw) && rawjson.Equal(listed.Raw, v.Raw)
	}) {
		return v.Raw
	}
	s.unsure = s.unsure || r.unsure
	s.depth++
	defer func() { s.depth-- }()
	switch {
	case v.Type == gjson.String:
		return shortenString(v, r, room)
	case v.IsArray():
		return s.array(v, r, room)
	case v.IsObject():
		return s.object(v, r, room)
	}
	return v.Raw
}

func shortenString(v gjson.Result, r rules, room int) string {
	const ellipsis = "…"
	if r.has("format") {
		return v.Raw
	}
	short := fit(v.Str, room-len(`""`+ellipsis))
	for count, least := utf8.RuneCountInString(short), r.least("minLength"); count < least && len(short) < len(v.Str); count++ {
		_, size := utf8.DecodeRuneInString(v.Str[len(short):])
		short = v.Str[:len(short)+size]
	}
	patterns := r.all("pattern")
	for _, pattern := range patterns {
		if matches, _ := regexp.MatchString(pattern.Str, short); !matches {
			return v.Raw
		}
	}
	if patterns == nil && len(short) < len(v.Str) {
		short += ellipsis
	}
	return rawjson.Quote(short)
}

// array keeps the first items. It shortens only those that it must have, and the very first.
func (s *shortener) array(v gjson.Result, r rules, room int) string {
	var items []string
	least, left := r.least("minItems"), room-len("[]")
	for _, item := range v.ForEach {
		owed, short := least-len(items), item.Raw
		if owed > 0 || items == nil {
			short = s.value(item, r.item(), left/max(owed, 1)-len(","))
		}
		left -= len(short) + len(",")
		if left < 0 && owed <= 0 {
			break
		}
		items = append(items, short)
		if short != item.Raw && owed <= 1 {
			break
		}
	}
	return rawjson.Array(items)
}

// object keeps the small members whole, and shares the rest of the room among the others.
func (s *shortener) object(v gjson.Result, r rules, room int) string {
	type member struct {
		key, value gjson.Result
		short      string
	}
	var members []*member
	required := r.required()
	for key, value := range v.ForEach {
		if len(members) < maxOptional || required[key.Str] {
			members = append(members, &member{key: key, value: value})
		}
	}
	left := room - len("{}")
	for i, m := range slices.SortedStableFunc(slices.Values(members), func(a, b *member) int { return cmp.Compare(len(a.value.Raw), len(b.value.Raw)) }) {
		name := len(m.key.Raw) + len(":,")
		if name >= left && !required[m.key.Str] {
			continue
		}
		share := max(left/(len(members)-i), min(left, leastShare))
		short := s.value(m.value, r.member(m.key.Str), share-name)
		if name+len(short) <= left || required[m.key.Str] {
			m.short, left = short, left-name-len(short)
		}
	}
	var kept []string
	for _, m := range members {
		if m.short != "" {
			kept = append(kept, m.key.Raw+":"+m.short)
		}
	}
	return "{" + strings.Join(kept, ",") + "}"
}

// withNote puts a note into structured content, which is all that some clients show their model:
// as a member if the schema is open to one, or else at the end of the longest string that is.
func withNote(short string, r rules, note string) string {
	v := gjson.Parse(short)
	if v.IsObject() && !r.unsure && !v.Get(noteKey).Exists() && r.member(noteKey).parts == nil && !r.has("propertyNames", "maxProperties", "enum", "const") &&
		!slices.ContainsFunc(append(r.all("additionalProperties"), r.all("unevaluatedProperties")...), func(open gjson.Result) bool { return !open.Bool() }) {
		return rawjson.With(v, rawjson.Set(noteKey, rawjson.Quote(note)))
	}
	free := longestFreeString(v, r)
	if !free.Exists() {
		return short
	}
	return short[:free.Index] + rawjson.Quote(free.Str+" "+note) + short[free.Index+len(free.Raw):]
}

func longestFreeString(v gjson.Result, r rules) (longest gjson.Result) {
	switch {
	case r.unsure || r.has("enum", "const"):
	case v.Type == gjson.String && !r.has("pattern", "format", "maxLength"):
		return v
	case v.Type == gjson.JSON:
		inner := r.item()
		for key, value := range v.ForEach {
			if v.IsObject() {
				inner = r.member(key.Str)
			}
			if found := longestFreeString(value, inner); len(found.Raw) >= len(longest.Raw) {
				longest = found
			}
		}
	}
	return longest
}
