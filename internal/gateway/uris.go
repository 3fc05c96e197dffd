package gateway

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// mapArray returns the change to an array that f makes to its elements, if any.
func mapArray(object gjson.Result, key string, f func(gjson.Result) string) []rawjson.Member {
	values := object.Get(key)
	if !values.IsArray() {
		return nil
	}
	var elements []string
	changed := false
	values.ForEach(func(_, element gjson.Result) bool {
		after := f(element)
		elements, changed = append(elements, after), changed || after != element.Raw
		return true
	})
	if !changed {
		return nil
	}
	return []rawjson.Member{rawjson.Set(key, rawjson.Array(elements))}
}

// mapMember returns an object with f applied to one of its members.
func mapMember(object gjson.Result, key string, f func(gjson.Result) string) string {
	if value := object.Get(key); object.IsObject() && value.Exists() {
		if after := f(value); after != value.Raw {
			return rawjson.With(object, rawjson.Set(key, after))
		}
	}
	return object.Raw
}

// prefixedBlock gives a content block's resource the URI that this client can read.
func prefixedBlock(block gjson.Result, to catalog.Target) string {
	switch block.Get("type").Str {
	case "resource_link":
		// A client may fetch a web link by itself.
		if uri := block.Get("uri").Str; !strings.HasPrefix(uri, "https://") && !strings.HasPrefix(uri, "http://") {
			return prefixedURI(block, to)
		}
	case "resource":
		return mapMember(block, "resource", func(resource gjson.Result) string { return prefixedURI(resource, to) })
	}
	return block.Raw
}

func prefixedURI(object gjson.Result, to catalog.Target) string {
	return mapMember(object, "uri", to.ClientURI)
}
