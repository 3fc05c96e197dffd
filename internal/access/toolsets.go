package access

import (
	"context"
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/toolset"
)

// Pick returns the caller narrowed to a tool set of its tenant, as a URL or a flag asks. It
// keeps every limit that it had, its token's set too. Workers know only the token's.
func (c *Caller) Pick(name string) *Caller {
	if c.mirror == nil {
		return c.Within(toolset.Fixed(&toolset.Set{Name: name, Invalid: "this caller has no way to read it"}))
	}
	return c.Within(c.mirror.Ref(c.Tenant, name))
}

// Within is [Caller.Pick] for a set that is at hand.
func (c *Caller) Within(set toolset.Ref) *Caller {
	narrowed := *c
	narrowed.sets = append(slices.Clip(c.sets), set)
	return &narrowed
}

// Picked returns the name of the set that the caller was narrowed to, or "".
func (c *Caller) Picked() string {
	if len(c.sets) == 0 || len(c.sets) == 1 && c.Toolset != "" {
		return ""
	}
	return c.sets[len(c.sets)-1].Name()
}

// Toolsets returns the sets that limit the caller, all at once. They must not be changed.
func (c *Caller) Toolsets() []toolset.Ref { return c.sets }

// WithoutToolsets returns the caller with only its other limits, which never change.
func (c *Caller) WithoutToolsets() *Caller {
	wider := *c
	wider.sets = nil
	return &wider
}

// Frozen returns the caller with its sets as they are now, and a text that tells those from any others.
func (c *Caller) Frozen() (_ *Caller, digests string) {
	if c.sets == nil {
		return c, ""
	}
	frozen := c.WithoutToolsets()
	for _, ref := range c.sets {
		fixed, digest := ref.Freeze()
		frozen.sets, digests = append(frozen.sets, fixed), digests+digest+" "
	}
	return frozen, digests
}

// CheckToolsets returns why the caller may do nothing for the lack of a set, or nil. It
// first looks in the store for one that is missing, which may have just been applied.
func (c *Caller) CheckToolsets(ctx context.Context) *events.Error {
	for _, ref := range c.sets {
		if ref.Get() == nil {
			ref.Sync(ctx)
		}
	}
	return c.toolsetRefusal()
}

func (c *Caller) toolsetRefusal() *events.Error {
	for _, ref := range c.sets {
		if refusal := ref.Refusal(); refusal != nil {
			return refusal
		}
	}
	return nil
}

// decideToolsets is the part of a decision that the caller's sets make.
func decideToolsets(c *Caller, t Target) verdict {
	worst := allowed
	for _, ref := range c.sets {
		switch set := ref.Get(); {
		case set == nil:
			return noToolset
		case t.hasServer && !set.HasServer(t.server):
			worst = hiddenServer
		case worst == allowed && t.hasTool && !set.Allows(t.server, t.tool):
			worst = hiddenTool
		}
	}
	return worst
}
