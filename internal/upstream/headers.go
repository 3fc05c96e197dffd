package upstream

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	headerSession   = "Mcp-Session-Id"
	headerVersion   = "Mcp-Protocol-Version"
	headerLastEvent = "Last-Event-Id"
	annotation      = "x-mcp-header"
	maxParamHeaders = 100
)

// paramHeader is a tool argument that a modern HTTP request repeats in a header.
type paramHeader struct {
	name string
	// path leads to the argument from the request's params, in gjson's syntax.
	path string
}

// mirror sets the headers in which a modern request repeats parts of its body.
func (c *Conn) mirror(h http.Header, x *exchange, plainName bool) {
	h["Mcp-Method"] = []string{x.method}
	r := x.call
	if r == nil || r.Name == "" || x.method != "tools/call" && x.method != "prompts/get" && x.method != "resources/read" {
		return
	}
	name := r.Name
	if !plainName || !fitsHeader(name) {
		name = encodeHeader(name)
	}
	h["Mcp-Name"] = []string{name}
	tools := c.paramHeaders.Load()
	if tools == nil || x.method != "tools/call" {
		return
	}
	for _, p := range (*tools)[r.Name] {
		switch v := rawjson.View(r.Params).Get(p.path); {
		case v.Type == gjson.String:
			h[p.name] = []string{strings.Clone(encodeHeader(v.Str))}
		case v.IsBool():
			h[p.name] = []string{strconv.FormatBool(v.Bool())}
		case v.Type == gjson.Number && v.Num == math.Trunc(v.Num) && math.Abs(v.Num) < 1<<53:
			h[p.name] = []string{strconv.FormatInt(int64(v.Num), 10)}
		case v.Type == gjson.Number:
			h[p.name] = []string{strings.Clone(v.Raw)} // the server is the judge of it
		}
	}
}

// encodeHeader wraps in Base64 a value that a header would not carry unchanged.
func encodeHeader(value string) string {
	const prefix, suffix = "=?base64?", "?="
	if strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) || strings.TrimSpace(value) != value ||
		strings.HasPrefix(value, prefix) && strings.HasSuffix(value, suffix) {
		return prefix + base64.StdEncoding.EncodeToString([]byte(value)) + suffix
	}
	return value
}

func fitsHeader(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}

func isToken(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

// paramHeadersOf returns the headers that an input schema asks for, or why the
// specification has its tool rejected.
func paramHeadersOf(schema gjson.Result) ([]paramHeader, error) {
	if !strings.Contains(schema.Raw, annotation) {
		return nil, nil
	}
	var s headerSearch
	s.visit(schema, "arguments")
	return s.found, s.err
}

type headerSearch struct {
	found []paramHeader
	err   error
}

// visit searches a schema or a list of them. path is "" once the way to it has
// led through anything but "properties".
func (s *headerSearch) visit(schema gjson.Result, path string) {
	if schema.Type != gjson.JSON {
		return
	}
	schema.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case annotation:
			s.err = s.add(value, schema.Get("type"), path)
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			value.ForEach(func(name, sub gjson.Result) bool {
				if key.Str == "properties" && path != "" {
					s.visit(sub, path+"."+gjson.Escape(name.Str))
				} else {
					s.visit(sub, "")
				}
				return s.err == nil
			})
		case "default", "const", "enum", "examples": // data, not schemas
		default:
			s.visit(value, "")
		}
		return s.err == nil
	})
}

func (s *headerSearch) add(value, typ gjson.Result, path string) error {
	name := http.CanonicalHeaderKey("Mcp-Param-" + value.Str)
	types := slices.DeleteFunc(typ.Array(), func(t gjson.Result) bool { return t.Str == "null" })
	switch {
	case !isToken(value.Str):
		return fmt.Errorf("its %s %.60s is not a header name", annotation, value.Raw)
	case !strings.Contains(path, "."):
		return fmt.Errorf("its %s %q is not on a plain property", annotation, value.Str)
	case len(types) != 1 || !slices.Contains([]string{"string", "integer", "boolean"}, types[0].Str):
		return fmt.Errorf("its %s %q is not on a string, integer or boolean", annotation, value.Str)
	case slices.ContainsFunc(s.found, func(p paramHeader) bool { return p.name == name }):
		return fmt.Errorf("its %s %q is used twice", annotation, value.Str)
	case len(s.found) == maxParamHeaders:
		return errors.New("it has too many " + annotation + " annotations")
	}
	s.found = append(s.found, paramHeader{name: name, path: path})
	return nil
}
