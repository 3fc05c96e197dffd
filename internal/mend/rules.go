package mend

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxMends caps the notes on one definition, which could otherwise outweigh it.
const maxMends = 20

// findings is what has been found in one definition.
type findings struct {
	mends []string
	fatal string // why it is not offered
}

func (f *findings) mend(path, what string) {
	switch {
	case len(f.mends) < maxMends:
		f.mends = append(f.mends, path+" "+what)
	case len(f.mends) == maxMends:
		f.mends = append(f.mends, "it has still more flaws")
	}
}

// replace notes that a value is offered as another, and returns that.
func (f *findings) replace(path string, v gjson.Result, with string) string {
	f.mend(path, fmt.Sprintf("is %s, and is offered as %s", brief(v.Raw), brief(with)))
	return with
}

// omit notes that a value is left out for not being what is wanted, and returns "".
func (f *findings) omit(path string, v gjson.Result, wanted string) string {
	f.mend(path, fmt.Sprintf("is %s, not %s, and is left out", brief(v.Raw), wanted))
	return ""
}

// brief returns a server's text on one short line.
func brief(text string) string {
	short := fmt.Sprintf("%.40s", text)
	if short != text {
		short += "…"
	}
	return strings.Join(strings.Fields(short), " ")
}

// A rule returns the JSON that clients get for the value at a path, or "" for none.
type rule func(f *findings, path string, v gjson.Result) string

// rules has the rule for each member of an object that clients look at.
type rules map[string]rule

// apply returns the object with its rules applied. Of a repeated member the last
// counts, as it does for clients.
func (rs rules) apply(f *findings, prefix string, object gjson.Result) string {
	var seen []string
	var changes []rawjson.Member
	for key, v := range object.ForEach {
		r := rs[key.Str]
		if r == nil {
			continue
		}
		after, repeated := r(f, prefix+key.Str, v), slices.Contains(seen, key.Str)
		if repeated {
			f.mend(prefix+key.Str, "is there twice, and the last is offered")
			changes = slices.DeleteFunc(changes, func(m rawjson.Member) bool { return m.Key == key.Str })
		} else {
			seen = append(seen, key.Str)
		}
		if repeated || after != v.Raw {
			changes = append(changes, rawjson.Set(key.Str, after))
		}
	}
	if changes == nil {
		return object.Raw
	}
	return rawjson.With(object, changes...)
}

// object is the rule for an object, which is left out if it lacks a needed member.
func object(members rules, needed ...string) rule {
	return func(f *findings, path string, v gjson.Result) string {
		if !v.IsObject() {
			return f.omit(path, v, "an object")
		}
		after := members.apply(f, path+".", v)
		for _, key := range needed {
			if !gjson.Get(after, key).Exists() {
				f.mend(path, "has no "+key+", and is left out")
				return ""
			}
		}
		return after
	}
}

// array is the rule for an array. A sound element by itself stands for an array of one.
func array(element rule) rule {
	return func(f *findings, path string, v gjson.Result) string {
		if !v.IsArray() {
			if element(new(findings), path, v) == v.Raw {
				return f.replace(path, v, "["+v.Raw+"]")
			}
			return f.omit(path, v, "an array")
		}
		var kept []string
		changed := false
		for i, e := range v.Array() {
			after := element(f, path+"."+strconv.Itoa(i), e)
			changed = changed || after != e.Raw
			if after != "" {
				kept = append(kept, after)
			}
		}
		if !changed {
			return v.Raw
		}
		return rawjson.Array(kept)
	}
}

// isEmpty reports whether a value is null, [] or {}, which some languages cannot tell apart.
func isEmpty(v gjson.Result) bool {
	return v.Type == gjson.Null || v.Type == gjson.JSON && strings.TrimSpace(v.Raw[1:len(v.Raw)-1]) == ""
}

// mapMembers returns an object with change applied to each member, which "" removes.
// Unlike [rawjson.With] it takes any number of changes in one pass.
func mapMembers(object gjson.Result, change func(key string, v gjson.Result) string) string {
	var kept []string
	changed := false
	for key, v := range object.ForEach {
		after := change(key.Str, v)
		changed = changed || after != v.Raw
		if after != "" {
			kept = append(kept, key.Raw+":"+after)
		}
	}
	if !changed {
		return object.Raw
	}
	return "{" + strings.Join(kept, ",") + "}"
}
