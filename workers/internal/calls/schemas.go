package calls

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/store"
)

// schemaWait bounds how long a failed call's reply waits for its tool's schema.
const schemaWait = 2 * time.Second

// inputSchemas are those of one catalog's tools, by name.
type inputSchemas struct {
	digest string
	of     map[string]string
}

// inputSchema returns a tool's schema, or nothing if it cannot be read now. The schemas are
// kept only for a server that has given an error which nothing else explains.
func (s *Server) inputSchema(ctx context.Context, bodies store.Bodies, tool string) gjson.Result {
	record, known := s.recordOfIndex(), s.schemas.Load()
	if record == nil {
		return gjson.Result{}
	}
	if known == nil || known.digest != record.Catalog.Digest {
		ctx, cancel := context.WithTimeout(ctx, schemaWait)
		defer cancel()
		catalog, err := bodies.ReadLatestCatalog(ctx, record.Catalog.Body)
		if err != nil {
			return gjson.Result{}
		}
		known = &inputSchemas{record.Catalog.Digest, map[string]string{}}
		for _, d := range catalog.Tools {
			known.of[strings.Clone(d.Name)] = strings.Clone(gjson.Get(string(d.JSON), "inputSchema").Raw)
		}
		s.schemas.Store(known)
	}
	return gjson.Parse(known.of[tool])
}

// misfit reports whether arguments plainly break a schema: one is missing, unknown, of another
// type or not among its choices. It looks no deeper, so it takes no longer than reading them.
func misfit(schema, arguments gjson.Result) bool {
	given, properties := arguments.Map(), schema.Get("properties").Map()
	if slices.ContainsFunc(schema.Get("required").Array(), func(name gjson.Result) bool { return !given[name.Str].Exists() }) {
		return true
	}
	closed := schema.Get("additionalProperties").Type == gjson.False && !schema.Get("patternProperties").Exists()
	for name, value := range given {
		property, declared := properties[name]
		types, choices := property.Get("type").Array(), property.Get("enum").Array()
		if !declared && closed ||
			len(types) > 0 && !slices.ContainsFunc(types, func(t gjson.Result) bool { return hasType(value, t.Str) }) ||
			len(choices) > 0 && !slices.ContainsFunc(choices, func(c gjson.Result) bool { return rawjson.Equal(c.Raw, value.Raw) }) {
			return true
		}
	}
	return false
}

func hasType(value gjson.Result, name string) bool {
	switch name {
	case "string":
		return value.Type == gjson.String
	case "number":
		return value.Type == gjson.Number
	case "integer":
		return value.Type == gjson.Number && value.Num == math.Trunc(value.Num)
	case "boolean":
		return value.IsBool()
	case "array":
		return value.IsArray()
	case "object":
		return value.IsObject()
	case "null":
		return value.Type == gjson.Null
	}
	return true
}
