package mend

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// draft7 is the one schema that clients know without being given it.
	draft7 = "http://json-schema.org/draft-07/schema"
	// maxHops bounds a chain of references, and so ends one that is a loop.
	maxHops = 32
)

var (
	anchorForm = lazyregexp.New(`^[A-Za-z_][\w.-]*$`)
	// doubtfulEscape matches what a client's normalizing of a URI could turn into another pointer.
	doubtfulEscape = lazyregexp.New(`(?i)%2[5f]|[\x00-\x1f#\x{fffd}]`)
)

// references resolves the references within one schema. It is not a [rawjson.Refs], which
// reads what a reference means: this says whether every client's validator would accept it,
// anchors and ids included, in the decoded form that is being checked.
type references struct {
	root    map[string]any
	id      string
	anchors map[string]any
}

func newReferences(root map[string]any) (references, error) {
	id, _ := root["$id"].(string)
	r := references{root: root, id: strings.TrimSuffix(id, "#"), anchors: map[string]any{}}
	return r, r.addAnchorsBelow(root)
}

func (r references) addAnchorsBelow(schema map[string]any) error {
	for _, key := range slices.Sorted(maps.Keys(schema)) {
		var inner []any
		named, isObject := schema[key].(map[string]any)
		switch {
		case holds[key] == namedSchemas:
			for _, name := range slices.Sorted(maps.Keys(named)) {
				inner = append(inner, named[name])
			}
		case holds[key] == listedSchemas, holds[key] == oneSchema && isObject:
			inner = asList(schema[key])
		}
		for _, value := range inner {
			if err := r.addAnchors(value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r references) addAnchors(value any) error {
	schema, _ := value.(map[string]any)
	for _, key := range []string{"$anchor", "$dynamicAnchor"} {
		name, ok := schema[key].(string)
		if !ok {
			continue
		}
		if !anchorForm.MatchString(name) || r.anchors[name] != nil {
			return fmt.Errorf("its anchor %s is malformed or repeated", show(name))
		}
		r.anchors[name] = schema
	}
	return r.addAnchorsBelow(schema)
}

// follow returns what a reference points at. It fails if the references from there
// on never end.
func (r references) follow(ref string) (any, error) {
	target := r.resolve(ref)
	if target == nil {
		return nil, fmt.Errorf("its $ref %s points at nothing within it", show(ref))
	}
	next := target
	for range maxHops {
		schema, _ := next.(map[string]any)
		onward, ok := schema["$ref"].(string)
		if !ok {
			return target, nil
		}
		next = r.resolve(onward)
	}
	return nil, fmt.Errorf("its $ref %s leads only to more references", show(ref))
}

// resolve returns nil for a reference to nothing.
func (r references) resolve(ref string) any {
	base, fragment, _ := strings.Cut(ref, "#")
	// A relative id with a path, taken as a reference, is relative to itself.
	own := base == "" || base == r.id && (strings.Contains(base, ":") || !strings.Contains(base, "/"))
	pointer, err := url.PathUnescape(fragment)
	switch {
	case base == draft7 && fragment == "":
		return true
	case !own || ref == "" || err != nil || doubtfulEscape.MatchString(fragment):
		return nil
	case pointer == "" || pointer == "/":
		return r.root
	case pointer[0] != '/':
		return r.anchors[fragment]
	}
	var at any = r.root
	keys, _ := rawjson.Pointer("#" + fragment) // it has been seen to be one
	for _, step := range keys {
		switch v := at.(type) {
		case map[string]any:
			at = v[step]
		case []any:
			i, err := strconv.Atoi(step)
			if err != nil || i < 0 || i >= len(v) || step != strconv.Itoa(i) {
				return nil
			}
			at = v[i]
		default:
			return nil
		}
	}
	return at
}
