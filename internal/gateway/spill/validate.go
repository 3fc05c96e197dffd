package spill

import (
	"encoding/json"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// validator returns a function that reports whether a value fits a schema, or nil if that cannot be told.
func validator(schema string) func(value string) bool {
	refs, steps := &rawjson.Refs{Root: gjson.Parse(schema)}, 0
	var parsed jsonschema.Schema
	if !finite(refs, refs.Root, &steps) || json.Unmarshal(rawjson.Bytes(schema), &parsed) != nil {
		return nil
	}
	resolved, err := parsed.Resolve(nil)
	if err != nil {
		return nil
	}
	return func(value string) bool {
		var instance any
		return json.Unmarshal(rawjson.Bytes(value), &instance) == nil && resolved.Validate(instance) == nil
	}
}

// finite reports whether a schema is of modest size with its references written out. The
// validator has no limit of its own, and a circle of references would overflow its stack.
func finite(refs *rawjson.Refs, v gjson.Result, steps *int) bool {
	if v.Type != gjson.JSON {
		return true
	}
	for key, inner := range v.ForEach {
		*steps++
		switch {
		case inner.Type != gjson.String:
		case key.Str == "$ref":
			inner, _ = refs.Resolve(inner.Str)
		case key.Str == "$dynamicRef", key.Str == "$id" && v.Raw != refs.Root.Raw:
			return false
		}
		if *steps > maxSteps || !inner.Exists() || !finite(refs, inner, steps) {
			return false
		}
	}
	return true
}
