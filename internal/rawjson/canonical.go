package rawjson

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// AppendCanonical appends a form of the valid JSON value that is the same for
// any key order, spacing or choice of string escapes. Numbers keep their digits.
func AppendCanonical(dst []byte, value string) []byte {
	return appendCanonical(dst, gjson.Parse(value))
}

// Equal reports whether two valid JSON values have one canonical form.
func Equal(a, b string) bool {
	return a == b || string(AppendCanonical(nil, a)) == string(AppendCanonical(nil, b))
}

type member struct {
	key   string
	value gjson.Result
}

func appendCanonical(dst []byte, v gjson.Result) []byte {
	switch {
	case v.IsObject():
		members := make([]member, 0, 8)
		v.ForEach(func(key, value gjson.Result) bool {
			members = append(members, member{key.Str, value})
			return true
		})
		slices.SortStableFunc(members, func(a, b member) int { return strings.Compare(a.key, b.key) })
		dst = append(dst, '{')
		for i, m := range members {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = appendCanonical(append(AppendString(dst, m.key), ':'), m.value)
		}
		return append(dst, '}')
	case v.IsArray():
		dst = append(dst, '[')
		v.ForEach(func(index, value gjson.Result) bool {
			if index.Num > 0 {
				dst = append(dst, ',')
			}
			dst = appendCanonical(dst, value)
			return true
		})
		return append(dst, ']')
	case v.Type == gjson.String:
		return AppendString(dst, v.Str)
	default:
		return append(dst, v.Raw...)
	}
}
