package rules

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// object is a JSON object as a CEL map. Go's and .NET's servers take "SQL" for "sql", so it
// cannot say that such a key is absent, and reports a doubt instead.
type object struct {
	members []member // by folded key
	bytes   int      // of its JSON
	doubt   *error
}

type member struct {
	key, folded string
	value       ref.Val
}

// foldCase also takes "ſ" for "s", and the Kelvin sign for "k", as Go's JSON does.
func foldCase(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

// sort makes the members ready for Find, unless two could be taken for each other.
func (o *object) sort() error {
	slices.SortFunc(o.members, func(a, b member) int { return strings.Compare(a.folded, b.folded) })
	for i := 1; i < len(o.members); i++ {
		if o.members[i].folded == o.members[i-1].folded {
			return errKeyTwice
		}
	}
	return nil
}

// Find is behind every lookup, test of presence and comparison.
func (o *object) Find(key ref.Val) (ref.Val, bool) {
	name, isString := key.(types.String)
	i, found := slices.BinarySearchFunc(o.members, foldCase(string(name)), func(m member, folded string) int { return strings.Compare(m.folded, folded) })
	switch {
	case !found || !isString:
		return nil, false
	case o.members[i].key != string(name):
		*o.doubt = errKeyCase
	case isInexact(o.members[i].value):
		*o.doubt = errInexact
	}
	return o.members[i].value, true
}

func (o *object) Contains(key ref.Val) ref.Val {
	_, found := o.Find(key)
	return types.Bool(found)
}

func (o *object) Get(key ref.Val) ref.Val {
	if value, found := o.Find(key); found {
		return value
	}
	return types.NewErr("no such key: %v", key)
}

func (o *object) Equal(other ref.Val) ref.Val {
	m, isMap := other.(traits.Mapper)
	if !isMap || m.Size() != o.Size() {
		return types.False
	}
	for keys := m.Iterator(); keys.HasNext() == types.True; {
		key := keys.Next()
		if value, found := o.Find(key); !found || types.Equal(value, m.Get(key)) != types.True {
			return types.False
		}
	}
	return types.True
}

func (o *object) Iterator() traits.Iterator {
	keys := make([]string, len(o.members))
	for i, m := range o.members {
		keys[i] = m.key
	}
	return types.NewStringList(types.DefaultTypeAdapter, keys).Iterator()
}

func (o *object) ConvertToType(t ref.Type) ref.Val {
	switch t {
	case types.MapType:
		return o
	case types.TypeType:
		return types.MapType
	}
	return types.NoSuchOverloadErr()
}

func (o *object) ConvertToNative(reflect.Type) (any, error) { return nil, errors.ErrUnsupported }
func (o *object) Size() ref.Val                             { return types.Int(len(o.members)) }
func (o *object) Type() ref.Type                            { return types.MapType }
func (o *object) Value() any                                { return o }
