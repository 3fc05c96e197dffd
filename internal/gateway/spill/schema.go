package spill

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// These bound the work that a server's schema can cause.
const (
	maxParts = 256
	maxSteps = 10_000
	maxDepth = 16
)

// rules are the parts of an output schema that may apply to one value. The alternatives of
// anyOf are all among them: what keeps to all of them keeps to the one that the value matched.
type rules struct {
	refs  *rawjson.Refs
	parts []gjson.Result
	// unsure is set by a keyword under which only a validator can tell whether a shorter value fits.
	unsure bool
}

func rootRules(schema string) rules {
	r := rules{refs: &rawjson.Refs{Root: gjson.Parse(schema)}}
	r.add(r.refs.Root)
	return r
}

func (r *rules) add(schema gjson.Result) {
	if !schema.IsObject() {
		return
	}
	if len(r.parts) == maxParts {
		r.unsure = true
		return
	}
	r.parts = append(r.parts, schema)
	for key, v := range schema.ForEach {
		switch key.Str {
		case "$ref":
			target, _ := r.refs.Resolve(v.Str)
			r.unsure = r.unsure || !target.Exists()
			r.add(target)
		case "allOf", "anyOf", "oneOf":
			r.unsure = r.unsure || key.Str == "oneOf"
			r.addEach(v)
		case "$id": // references below it mean something else
			r.unsure = r.unsure || schema.Raw != r.refs.Root.Raw
		case "uniqueItems":
			r.unsure = r.unsure || v.Bool() && schema.Get("minItems").Int() > 1
		case "not", "if", "contains", "minProperties", "dependencies", "dependentRequired", "dependentSchemas", "$dynamicRef", "$recursiveRef":
			r.unsure = true
		}
	}
}

// addEach adds a schema, or each of a list.
func (r *rules) addEach(schemas gjson.Result) {
	for _, schema := range schemas.Array() {
		r.add(schema)
	}
}

// member returns the rules of an object's member.
func (r rules) member(key string) rules {
	inner := rules{refs: r.refs}
	for _, part := range r.parts {
		if named := rawjson.Get(part.Get("properties"), key); named.Exists() {
			inner.add(named)
		} else {
			inner.add(part.Get("additionalProperties"))
			inner.add(part.Get("unevaluatedProperties"))
		}
		for _, schema := range part.Get("patternProperties").ForEach {
			inner.add(schema)
		}
	}
	return inner
}

// item returns the rules of an array's items.
func (r rules) item() rules {
	inner := rules{refs: r.refs}
	for _, part := range r.parts {
		for _, keyword := range [...]string{"items", "prefixItems", "additionalItems", "unevaluatedItems"} {
			inner.addEach(part.Get(keyword))
		}
	}
	return inner
}

// all returns every part's value of a keyword.
func (r rules) all(keyword string) (values []gjson.Result) {
	for _, part := range r.parts {
		if v := part.Get(keyword); v.Exists() {
			values = append(values, v)
		}
	}
	return values
}

func (r rules) has(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool { return r.all(keyword) != nil })
}

// least returns the highest of the minimums under a keyword.
func (r rules) least(keyword string) (n int) {
	for _, v := range r.all(keyword) {
		n = max(n, int(min(v.Num, unbounded)))
	}
	return n
}

func (r rules) required() map[string]bool {
	names := map[string]bool{}
	for _, list := range r.all("required") {
		for _, name := range list.Array() {
			names[name.Str] = true
		}
	}
	return names
}

// listed returns the values of enum and const.
func (r rules) listed() []gjson.Result {
	values := r.all("const")
	for _, enum := range r.all("enum") {
		values = append(values, enum.Array()...)
	}
	return values
}

// CanShorten reports whether every value that fits an output schema has a form that fits it
// too, and has room in a result under that limit. If not, clients must not be given the schema.
func CanShorten(schema string, limit int) bool {
	steps := 0
	return rootRules(schema).floor(0, &steps) <= structuredRoom(limit)
}

const (
	unbounded = 1 << 30
	// scalarBytes is enough for a number, a date or an address, and charBytes for an escaped character.
	scalarBytes, charBytes = 48, 12
)

// floor returns how many bytes a value can still take once it is shortened all the way.
func (r rules) floor(depth int, steps *int) int {
	*steps += len(r.parts)
	if r.unsure || depth > maxDepth || *steps > maxSteps {
		return unbounded
	}
	size := max(scalarBytes, r.least("minLength")*charBytes+len(`""`))
	for _, v := range r.listed() {
		size = max(size, len(v.Raw))
	}
	for _, part := range r.parts {
		size = max(size, uncutString(part))
	}
	if n := r.least("minItems"); n > 0 {
		size = max(size, n*(r.item().floor(depth+1, steps)+len(","))+len("[]"))
	}
	members := len("{}")
	for name := range r.required() {
		members += len(rawjson.Quote(name)) + len(":,") + r.member(name).floor(depth+1, steps)
	}
	return min(max(size, members), unbounded)
}

// uncutString returns the size of the longest string that a schema allows and forbids to cut.
func uncutString(schema gjson.Result) int {
	types, format := schema.Get("type"), schema.Get("format")
	switch {
	case !format.Exists() && !schema.Get("pattern").Exists(), types.Exists() && !strings.Contains(types.Raw, `"string"`):
		return 0
	case slices.Contains([]string{"date", "time", "date-time", "uuid", "ipv4", "ipv6"}, format.Str):
		return scalarBytes
	case schema.Get("maxLength").Exists():
		return int(min(schema.Get("maxLength").Num, unbounded))*charBytes + len(`""`)
	}
	return unbounded
}
