package natsapi

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// callParams are the members of the params of tools/call and prompts/get.
var callParams = []string{"name", "arguments", "task", "inputResponses", "requestState"}

// unknownMembers returns the members of a request that no verb reads.
func unknownMembers(data []byte) map[string]gjson.Result {
	members := map[string]gjson.Result{}
	for _, name := range rawjson.Unknown[request](data) {
		members[name] = rawjson.Get(rawjson.View(data), name)
	}
	return members
}

// checkStrays refuses a call that has no arguments, but has a member that may have been
// meant as them. Unknown members are otherwise ignored.
func (r *request) checkStrays(s *client.Server, own []string) error {
	tool, arguments, place := r.Tool, gjson.Parse(string(r.Arguments)), `"arguments"`
	params := gjson.Parse(string(r.Params))
	if r.Method != "" {
		tool, arguments, place = params.Get("name").Str, params.Get("arguments"), `"arguments" within "params"`
	}
	if r.Method != "" && r.Method != mcpwire.MethodCallTool && r.Method != mcpwire.MethodGetPrompt || !isEmpty(arguments) {
		return nil
	}
	strays := unknownMembers(r.text)
	for _, name := range own {
		delete(strays, name)
	}
	for name, value := range params.Map() {
		if !slices.Contains(callParams, name) {
			strays[name] = value
		}
	}
	var properties gjson.Result
	if definition, ok := s.Tool(tool); ok && r.Method != mcpwire.MethodGetPrompt {
		properties = gjson.Get(string(definition.JSON), "inputSchema.properties")
	}
	for _, name := range slices.Sorted(maps.Keys(strays)) {
		if mayBeArguments(name, strays[name], properties) {
			return badRequest(`%q is not a member of a call, and this one has no arguments: they go in %s`, name, place)
		}
	}
	return nil
}

// mayBeArguments reports whether a member could be a tool's arguments, or one of them.
// The properties are those of its schema, if they are known.
func mayBeArguments(name string, value, properties gjson.Result) bool {
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(strings.ToLower(name), p) })
	}
	switch {
	case value.Type == gjson.Null:
		return false
	case rawjson.Get(properties, name).Exists(), startsWith("arg", "param", "input"):
		return true
	case startsWith("_", "x-", "trace", "baggage"): // a client's own bookkeeping
		return false
	}
	return value.Type == gjson.JSON && !isEmpty(value) || !properties.Exists()
}

// isEmpty reports whether a value is absent, null, or has no members.
func isEmpty(value gjson.Result) bool {
	empty := true
	if value.Type != gjson.Null {
		value.ForEach(func(_, _ gjson.Result) bool {
			empty = false
			return false
		})
	}
	return empty
}
