package mend

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const anyObject = `{"type":"object"}`

// Of a schema, clients look at the top alone when they read a list.
var (
	inputRules  = rules{"$schema": text, "properties": properties, "required": required, "type": inputType}
	outputRules = rules{"$schema": text, "properties": properties, "required": required}
)

// TakesObject reports whether an input schema, which may be missing, allows for an
// object. A tool's arguments are always one, so any other cannot be called.
func TakesObject(schema gjson.Result) bool {
	return isEmpty(schema) || schema.Type == gjson.True || schema.IsObject() && allowsObject(schema.Get("type"))
}

func allowsObject(types gjson.Result) bool {
	return types.Type == gjson.Null || slices.ContainsFunc(types.Array(), func(t gjson.Result) bool { return strings.EqualFold(t.Str, "object") })
}

// refuse notes that a schema's meaning cannot be told.
func (f *findings) refuse(path string, v gjson.Result, wanted string) string {
	f.fatal = fmt.Sprintf("%s is %s, not %s", path, brief(v.Raw), wanted)
	return v.Raw
}

func inputSchema(f *findings, path string, v gjson.Result) string {
	switch {
	case !v.IsObject() && !TakesObject(v):
		return f.refuse(path, v, "a schema")
	case !v.IsObject():
		return f.replace(path, v, anyObject)
	}
	after := inputRules.apply(f, path+".", v)
	if gjson.Get(after, "type").Exists() {
		return after
	}
	f.mend(path, `has no type, and is offered with "object"`)
	return rawjson.With(gjson.Parse(after), rawjson.Set("type", `"object"`))
}

func inputType(f *findings, path string, v gjson.Result) string {
	switch {
	case v.Str == "object":
		return v.Raw
	case allowsObject(v):
		return f.replace(path, v, `"object"`)
	}
	return f.refuse(path, v, `"object"`)
}

func properties(f *findings, path string, v gjson.Result) string {
	switch {
	case v.IsObject():
	case isEmpty(v):
		return f.replace(path, v, "{}")
	default:
		return f.refuse(path, v, "an object")
	}
	return mapMembers(v, func(name string, property gjson.Result) string {
		switch property.Type {
		case gjson.Null:
			return f.replace(path+"."+brief(name), property, "{}")
		case gjson.String, gjson.Number:
			return f.refuse(path+"."+brief(name), property, "a schema")
		default:
			return property.Raw
		}
	})
}

func required(f *findings, path string, v gjson.Result) string {
	switch {
	case v.IsArray() && !slices.ContainsFunc(v.Array(), func(name gjson.Result) bool { return name.Type != gjson.String }):
		return v.Raw
	case v.Type == gjson.String && v.Str != "":
		return f.replace(path, v, "["+v.Raw+"]")
	case isEmpty(v), v.IsBool(), v.Type == gjson.String: // it names no property
		return f.omit(path, v, "an array")
	}
	return f.refuse(path, v, "an array of names")
}

// outputSchema leaves out a schema that clients cannot use. Its tool works without.
func outputSchema(f *findings, path string, v gjson.Result) string {
	if !v.IsObject() {
		return f.omit(path, v, "an object")
	}
	var own findings
	after := outputRules.apply(&own, path+".", v)
	// With ids inside it, only the form that legacy clients get can be judged.
	if own.fatal == "" && withoutIDs(gjson.Parse(after), true) == after {
		if err := compiles(after); err != nil {
			own.fatal = err.Error()
		}
	}
	if own.fatal != "" {
		f.mend(path, "is left out: "+own.fatal)
		return ""
	}
	f.mends = append(f.mends, own.mends...)
	return after
}

// tool makes the offer of a tool whose members have been mended. Legacy clients refuse
// some schemas that are sound in the modern era.
func (f *findings) tool(name, json string) Offer {
	tool := gjson.Parse(json)
	input, output := tool.Get("inputSchema"), tool.Get("outputSchema")
	if !input.Exists() {
		f.mend("inputSchema", "is missing, and is offered as "+anyObject)
		input = gjson.Parse(anyObject)
		tool = gjson.Parse(rawjson.With(tool, rawjson.Set("inputSchema", anyObject)))
	}
	legacyInput, legacyOutput := f.withoutBooleans("inputSchema", input), f.legacyOutput(output)
	with := func(schema string) string {
		return rawjson.With(tool, rawjson.Set("inputSchema", legacyInput), rawjson.Set("outputSchema", schema))
	}
	offer := Offer{Name: name, Modern: tool.Raw, Legacy: tool.Raw}
	if legacyInput != input.Raw || legacyOutput != output.Raw {
		offer.Legacy = with(legacyOutput)
	}
	if schema := gjson.Parse(legacyOutput); schema.Get("$id").Exists() {
		anonymous := withoutIDs(schema, false)
		if compiles(anonymous) != nil { // it refers to itself by that $id
			anonymous = ""
		}
		offer.WithoutID = with(anonymous)
	}
	return offer
}

func (f *findings) legacyOutput(schema gjson.Result) string {
	if !schema.Exists() {
		return ""
	}
	omit := func(why string) string {
		f.mend("outputSchema", "is left out for legacy clients: "+why)
		return ""
	}
	if typeOf(schema) != "object" {
		return omit(`its type is not "object"`)
	}
	if after := withoutIDs(schema, true); after != schema.Raw {
		if strings.Contains(after, `"$ref"`) {
			return omit("its references depend on an $id, which could clash with another tool's")
		}
		if err := compiles(after); err != nil {
			return omit(err.Error())
		}
		f.mend("outputSchema", "has an $id that could clash with another tool's, which is left out for legacy clients")
		schema = gjson.Parse(after)
	}
	return f.withoutBooleans("outputSchema", schema)
}

// typeOf returns a schema's one type. Of a repeated member, clients take the last.
func typeOf(schema gjson.Result) (name string) {
	for key, v := range schema.ForEach {
		if key.Str == "type" {
			name = v.Str
		}
	}
	return name
}

// withoutBooleans spells the properties that are true or false as the objects that mean the same.
func (f *findings) withoutBooleans(path string, schema gjson.Result) string {
	before := schema.Get("properties")
	if !before.Exists() {
		return schema.Raw
	}
	after := mapMembers(before, func(name string, property gjson.Result) string {
		if !property.IsBool() {
			return property.Raw
		}
		same := `{"not":{}}`
		if property.Bool() {
			same = "{}"
		}
		f.mend(path+".properties."+brief(name), "is "+property.Raw+", and is offered to legacy clients as "+same)
		return same
	})
	if after == before.Raw {
		return schema.Raw
	}
	return rawjson.With(schema, rawjson.Set("properties", after))
}
