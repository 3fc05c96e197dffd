package httpapi

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/rawjson"
)

type object = map[string]any

// described has the description once it has been asked for.
var described struct {
	sync.Once
	text []byte
	err  error
}

func describe(_ context.Context, x *exchange) error {
	described.Do(func() { described.text, described.err = newDescription() })
	if described.err != nil {
		return described.err
	}
	return x.replyRaw(http.StatusOK, described.text)
}

// description is an OpenAPI document in the making. Its schemas come from the Go types.
type description struct {
	schemas object
	err     error
}

func newDescription() ([]byte, error) {
	d, paths := &description{schemas: object{}}, map[string]object{}
	for _, rt := range routes() {
		if paths[Prefix+rt.path] == nil {
			paths[Prefix+rt.path] = object{}
		}
		paths[Prefix+rt.path][strings.ToLower(rt.method)] = d.operation(rt)
	}
	if d.err != nil {
		return nil, d.err
	}
	return rawjson.Marshal(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "toolberth", "version": "1"},
		"paths":    paths,
		"security": []object{{"token": []string{}}},
		"components": object{
			"schemas":         d.schemas,
			"securitySchemes": object{"token": object{"type": "http", "scheme": "bearer"}},
		},
	})
}

func (d *description) operation(rt route) object {
	parameters := []object{}
	for segment := range strings.SplitSeq(rt.path, "/") {
		if name := strings.Trim(segment, "{}"); name != segment {
			parameters = append(parameters, object{"name": name, "in": "path", "required": true, "schema": object{"type": "string"}})
		}
	}
	for _, p := range rt.query {
		parameters = append(parameters, object{"name": p.name, "in": "query", "description": p.about, "schema": object{"type": p.typ}})
	}
	answers := object{"default": object{"description": "A failure", "content": d.content(Failure{}, false)}}
	for status, body := range rt.responses {
		answer := object{"description": http.StatusText(status)}
		if body != nil {
			answer["content"] = d.content(body, false)
		}
		answers[strconv.Itoa(status)] = answer
	}
	if rt.events != nil {
		answers["200"] = d.withEvents(rt)
	}
	op := object{
		"operationId": rt.id, "summary": rt.summary, "parameters": parameters, "responses": answers,
		"description": fmt.Sprintf("Needs the role %s.", access.LeastRole(rt.action)),
	}
	if rt.request != nil {
		op["requestBody"] = object{"required": true, "content": d.content(rt.request, true)}
	}
	return op
}

// withEvents describes an answer that is or can be a stream. OpenAPI 3.1 has no form for
// its events, so x-events has the schema of each one's data, and under * that of any other.
func (d *description) withEvents(rt route) object {
	content, data := object{}, object{"error": d.schema(reflect.TypeFor[Failure](), false)}
	if body := rt.responses[http.StatusOK]; body != nil {
		content = d.content(body, false)
	}
	for name, value := range rt.events {
		data[name] = d.schema(reflect.TypeOf(value), false)
	}
	content[typeEvents] = object{"schema": object{"type": "string"}, "x-events": data}
	return object{"description": "OK. A stream has the events " + strings.Join(slices.Sorted(maps.Keys(data)), ", "), "content": content}
}

func (d *description) content(body any, request bool) object {
	return object{typeJSON: object{"schema": d.schema(reflect.TypeOf(body), request)}}
}

// schema returns a reference to a type's schema, or to its items'.
func (d *description) schema(t reflect.Type, request bool) object {
	switch t.Kind() {
	case reflect.Slice:
		return object{"type": "array", "items": d.schema(t.Elem(), request)}
	case reflect.String:
		return object{"type": "object"}
	}
	name := t.Name()
	if t == reflect.TypeFor[Event]() { // events.Event has the plain name
		name = "StreamedEvent"
	}
	s, err := jsonschema.ForType(t, &jsonschema.ForOptions{TypeSchemas: ownEncodings()})
	if err != nil {
		d.err = err
	} else if !request {
		allowMore(s)
	}
	d.schemas[name] = s
	return object{"$ref": "#/components/schemas/" + name}
}

// ownEncodings has the schemas of the types that encode themselves.
func ownEncodings() map[reflect.Type]*jsonschema.Schema {
	entry := &jsonschema.Schema{Type: "object", Description: "A server's entry in a config file", PropertyNames: new(jsonschema.Schema)}
	for _, key := range strings.Fields(entryKeys) {
		entry.PropertyNames.Enum = append(entry.PropertyNames.Enum, key)
	}
	return map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[Entry]():               entry,
		reflect.TypeFor[events.Raw]():          {Description: "Any JSON"},
		reflect.TypeFor[events.Definition]():   {Type: "object"},
		reflect.TypeFor[events.Duration]():     {Type: "string"},
		reflect.TypeFor[events.ReplicaCount](): {Types: []string{"integer", "string"}},
		reflect.TypeFor[access.Rate]():         {Type: "string"},
	}
}

// allowMore lets a response have members that a later version adds.
func allowMore(s *jsonschema.Schema) {
	if s == nil {
		return
	}
	if s.Properties != nil {
		s.AdditionalProperties = nil
	}
	allowMore(s.Items)
	allowMore(s.AdditionalProperties)
	for _, property := range s.Properties {
		allowMore(property)
	}
}
