package catalog

import (
	"fmt"
	"slices"
	"sync"
)

// These bound a tenant's joined lists, though the latest is kept whatever its size.
const (
	maxJoinedBytes = 64 << 20
	maxJoins       = 256
)

// joinCache keeps each view's latest list joined, so that serving it is one write.
type joinCache struct {
	mu    sync.Mutex
	joins []*join // least recently used first
}

// joinKey tells views apart, so that a join can replace the same view's last one.
// What decides whether a join may be served is its lists and toolGlobs.
type joinKey struct {
	kind                   Kind
	modern, apps           bool
	server, caller         string
	toolsets               [2]string
	serverGlobs, toolGlobs string
}

type join struct {
	key   joinKey
	lists []*list
	text  func() string
	size  int
}

func globsKey(globs []string) string {
	if globs == nil {
		return ""
	}
	return fmt.Sprintf("%q", globs)
}

// join returns the items of the lists that the caller may see, with commas between.
func (c *joinCache) join(v View, key joinKey, lists []*list) string {
	key.toolsets = [2]string{v.Caller.Toolset, v.Caller.Picked()}
	if key.kind == Tools {
		var sets string
		v.Caller, sets = v.Caller.Frozen() // or a change meanwhile could be kept under the old key
		key.toolGlobs = sets + globsKey(v.Caller.Tools)
	}
	if len(lists) == 0 {
		return ""
	}
	if len(lists) == 1 && key.toolGlobs == "" {
		return lists[0].json
	}

	c.mu.Lock()
	var j *join
	if i := slices.IndexFunc(c.joins, func(o *join) bool { return o.key.toolGlobs == key.toolGlobs && slices.Equal(o.lists, lists) }); i >= 0 {
		j = c.joins[i]
	} else {
		j = &join{key: key, lists: lists, text: sync.OnceValue(func() string {
			text, _, _ := v.page(key.kind, lists, "", 0)
			return text
		})}
		for _, l := range lists {
			j.size += len(l.json) // it keeps them alive, whatever the filter leaves
		}
	}
	c.joins = append(slices.DeleteFunc(c.joins, func(o *join) bool { return o == j || o.key == key }), j)
	c.trimLocked()
	c.mu.Unlock()
	return j.text()
}

func (c *joinCache) trimLocked() {
	size := 0
	for _, j := range c.joins {
		size += j.size
	}
	for len(c.joins) > maxJoins || len(c.joins) > 1 && size > maxJoinedBytes {
		size -= c.joins[0].size
		c.joins = slices.Delete(c.joins, 0, 1)
	}
}
