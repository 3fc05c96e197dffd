package backup

import (
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/toolset"
)

// planToolset decides on the tool set with a key. Sealing a set again changes its bytes, so they are not compared.
func (p *Plan) planToolset(key string, current []byte) {
	tenant, name := toolset.ParseKey(key)
	c := Change{Replace, "tool set", tenant, name, key}
	switch saved := p.file.state[key].Value; {
	case saved == nil && current == nil:
		return
	case saved == nil:
		c.Action = Remove
	case current == nil:
		c.Action = Add
	case toolset.Decode(p.key, store.Entry{Key: key, Value: saved}).Equal(toolset.Decode(p.key, store.Entry{Key: key, Value: current})):
		return
	}
	p.Changes = append(p.Changes, c)
}
