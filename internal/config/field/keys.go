package field

import (
	"maps"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/tree"
)

// Keys is an object being read. Whatever has not been taken at the end was
// ignored, and is reported.
type Keys struct {
	r      *Reader
	prefix string
	left   map[string]tree.Member
	// known has every key asked for, from which suggestions are made.
	known []string
}

// Keys starts to read an object.
func (r *Reader) Keys(f Field) *Keys {
	k := &Keys{r: r, left: map[string]tree.Member{}}
	if f.Path != "" {
		k.prefix = f.Path + "."
	}
	for _, m := range r.Members(f, tree.Fold) {
		k.left[tree.Fold(m.Key)] = m
	}
	return k
}

// AddMissing adds the members whose keys are not there yet.
func (k *Keys) AddMissing(members []tree.Member) {
	for _, m := range members {
		if _, ok := k.left[tree.Fold(m.Key)]; !ok {
			k.left[tree.Fold(m.Key)] = m
		}
	}
}

// Take returns the value of the first of the keys that has one. An empty string
// is no value: forms that write configs leave them behind.
func (k *Keys) Take(keys ...string) Field {
	k.known = append(k.known, keys...)
	taken := Field{Path: k.prefix + keys[0]}
	for _, key := range keys {
		m, ok := k.left[tree.Fold(key)]
		delete(k.left, tree.Fold(key))
		switch {
		case !ok:
		case m.Value.Is(tree.Null) || m.Value.Is(tree.Scalar) && strings.TrimSpace(m.Value.Text) == "":
			if Restricts(key) {
				k.r.Note(At(m.Value, k.prefix+key), "has no value, so it restricts nothing")
			}
		case taken.Set():
			k.r.Note(At(m.Value, k.prefix+key), "is ignored, since %s is set", taken.Path)
		default:
			taken = At(m.Value, k.prefix+key)
		}
	}
	return taken
}

// Drop removes keys that mean nothing to toolberth, with no note.
func (k *Keys) Drop(keys ...string) {
	for _, key := range keys {
		delete(k.left, tree.Fold(key))
	}
}

// Peek returns a member without taking it. Its value is nil if there is none.
func (k *Keys) Peek(key string) tree.Member { return k.left[tree.Fold(key)] }

// Put adds a member, in place of any that has its key.
func (k *Keys) Put(m tree.Member) { k.left[tree.Fold(m.Key)] = m }

// Lift moves the members of a nested object up into the entry. The one named
// self takes the object's place, as in Zed's {"command": {"path": ...}}.
func (k *Keys) Lift(key, self string) {
	nested := k.left[key].Value
	if !nested.Is(tree.Object) {
		return
	}
	delete(k.left, key)
	members := k.r.Members(At(nested, key), tree.Fold)
	for i, m := range members {
		if tree.Fold(m.Key) == self {
			members[i].Key = key
		}
		if outer, ok := k.left[tree.Fold(members[i].Key)]; ok {
			k.r.Note(At(nested, key).Child(m), "is ignored, since %s is set", tree.QuoteKey(outer.Key))
		}
	}
	k.AddMissing(members)
}

// restrictingKeys are those whose loss would offer more than was meant.
var restrictingKeys = []string{"disabled", "enabled", "includeTools", "excludeTools", "enabled_tools", "disabledTools", "allowedTools", "available_tools", "disallowedTools", "deniedTools", "blockedTools", "sandboxEnabled", "sandbox", "sharing", "credentials", "personalKeys", "drift", "placement", "rules"}

// Restricts reports whether the loss of a key would offer more than was meant. A slip of such a key is a fault.
func Restricts(key string) bool { return tree.HasKey(restrictingKeys, key) }

// Finish reports the keys that nothing took.
func (k *Keys) Finish() {
	for _, m := range k.left {
		if tree.IsRemark(m.Key) {
			continue
		}
		f := At(&tree.Node{Line: m.Line}, k.prefix+tree.QuoteKey(m.Key))
		switch near := tree.Nearest(m.Key, k.known); {
		case near == "":
			k.r.Note(f, "is ignored")
		case Restricts(near) && tree.Fold(m.Key) != "roles": // a word of its own, and no slip of "rules"
			k.r.Fail(f, "is not a known key; did you mean %q?", near)
		default:
			k.r.Note(f, "is ignored; did you mean %q?", near)
		}
	}
}

// RefuseRest is [Keys.Finish] for an object in which any key may be meant to restrict.
func (k *Keys) RefuseRest() {
	for _, key := range slices.Sorted(maps.Keys(k.left)) {
		m := k.left[key]
		f := At(&tree.Node{Line: m.Line}, k.prefix+tree.QuoteKey(m.Key))
		if near := tree.Nearest(m.Key, k.known); near != "" {
			k.r.Fail(f, "is not a known key; did you mean %q?", near)
		} else if !tree.IsRemark(m.Key) {
			k.r.Fail(f, "is not a known key; the keys are %s", strings.Join(k.known, ", "))
		}
	}
}
