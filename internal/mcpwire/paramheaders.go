package mcpwire

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	annotation      = "x-mcp-header"
	maxParamHeaders = 100
)

// ParamHeader is a tool's argument that a modern HTTP request repeats in an
// Mcp-Param header.
type ParamHeader struct {
	name string
	// path has the keys that lead to the argument from the request's params.
	path []string
}

// Set sets the header for a call with these params, if they have the argument.
func (p ParamHeader) Set(h http.Header, params gjson.Result) {
	v := params
	for _, key := range p.path {
		v = rawjson.Get(v, key)
	}
	switch {
	case v.Type == gjson.String:
		h[p.name] = []string{strings.Clone(EncodeHeader(v.Str))}
	case v.IsBool():
		h[p.name] = []string{strconv.FormatBool(v.Bool())}
	case v.Type == gjson.Number && v.Num == math.Trunc(v.Num) && math.Abs(v.Num) < 1<<53:
		h[p.name] = []string{strconv.FormatInt(int64(v.Num), 10)}
	case v.Type == gjson.Number:
		h[p.name] = []string{strings.Clone(v.Raw)} // the server is the judge of it
	}
}

// Check checks that a call's header agrees with its params.
func (p ParamHeader) Check(h http.Header, params gjson.Result) *jsonrpc.Error {
	v := params
	for _, key := range p.path {
		var err error
		if v, err = rawjson.Only(v, key); err != nil {
			return Errorf(mcp.CodeHeaderMismatch, "checking the %s header: %v", p.name, err)
		}
	}
	got, ok := decodeHeader(h, p.name)
	switch v.Type {
	case gjson.Null, gjson.JSON:
		ok = h[p.name] == nil
	case gjson.Number:
		n, err := strconv.ParseFloat(got, 64)
		ok = ok && err == nil && n == v.Num
	default:
		ok = ok && got == v.String()
	}
	if !ok {
		return HeaderMismatch(p.name, got, v.String())
	}
	return nil
}

// ParamHeaders returns the headers that a tool's input schema asks for. An error
// says why the specification has a client reject the tool; the headers then still
// have every annotation on a plain property, for a server to check.
func ParamHeaders(schema gjson.Result) ([]ParamHeader, error) {
	if !strings.Contains(schema.Raw, annotation) {
		return nil, nil
	}
	var s headerSearch
	s.visit(schema, []string{"arguments"})
	return s.found, s.err
}

type headerSearch struct {
	found []ParamHeader
	err   error // the first
}

// visit searches a schema or a list of them. path is nil once the way to it has
// led through anything but "properties".
func (s *headerSearch) visit(schema gjson.Result, path []string) {
	if schema.Type != gjson.JSON {
		return
	}
	schema.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case annotation:
			s.add(value, schema, path)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			value.ForEach(func(name, sub gjson.Result) bool {
				if key.Str == "properties" && path != nil {
					s.visit(sub, append(slices.Clip(path), strings.Clone(name.Str)))
				} else {
					s.visit(sub, nil)
				}
				return true
			})
		case "default", "const", "enum", "examples": // data, not schemas
		default:
			s.visit(value, nil)
		}
		return true
	})
}

func (s *headerSearch) add(value, schema gjson.Result, path []string) {
	p := ParamHeader{name: http.CanonicalHeaderKey("Mcp-Param-" + value.Str), path: path}
	if s.err == nil {
		s.err = s.check(p, value, schema.Get("type"))
	}
	if value.Str != "" && len(path) > 1 {
		s.found = append(s.found, p)
	}
}

func (s *headerSearch) check(p ParamHeader, value, typ gjson.Result) error {
	types := slices.DeleteFunc(typ.Array(), func(t gjson.Result) bool { return t.Str == "null" })
	switch {
	case !IsHeaderName(value.Str):
		return fmt.Errorf("its %s %.60s is not a header name", annotation, value.Raw)
	case len(p.path) <= 1:
		return fmt.Errorf("its %s %q is not on a plain property", annotation, value.Str)
	case len(types) != 1 || !slices.Contains([]string{"string", "integer", "boolean"}, types[0].Str):
		return fmt.Errorf("its %s %q is not on a string, integer or boolean", annotation, value.Str)
	case slices.ContainsFunc(s.found, func(other ParamHeader) bool { return other.name == p.name }):
		return fmt.Errorf("its %s %q is used twice", annotation, value.Str)
	case len(s.found) == maxParamHeaders:
		return errors.New("it has too many " + annotation + " annotations")
	}
	return nil
}
