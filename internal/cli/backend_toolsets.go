package cli

import (
	"context"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/toolset"
)

// within returns a connector whose backends have only a tool set's servers and tools, unless the name is "".
func (conn connector) within(name string) connector {
	conn.toolset = name
	return conn
}

func (d direct) toolsets(ctx context.Context) (admin.Toolsets, error) {
	key, err := d.fleet.CheckedKey(ctx)
	return admin.NewToolsets(d.caller, d.fleet.Store, key, d.log), err
}

func (d direct) Toolsets(ctx context.Context) ([]admin.Toolset, error) {
	sets, err := d.toolsets(ctx)
	if err != nil {
		return nil, err
	}
	return sets.List(ctx, d.client.Snapshot())
}

func (d direct) ApplyToolsets(ctx context.Context, wanted []toolset.Set, o client.ApplyOptions) ([]admin.Applied, error) {
	sets, err := d.toolsets(ctx)
	if err != nil {
		return nil, err
	}
	return sets.Apply(ctx, wanted, o)
}

func (d direct) RemoveToolset(ctx context.Context, name string) error {
	sets, err := d.toolsets(ctx)
	if err != nil {
		return err
	}
	return sets.Remove(ctx, name)
}

// narrow limits the backend's caller to a tool set, unless the name is "".
func (d *direct) narrow(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	sets, err := d.toolsets(ctx)
	if err == nil {
		d.caller, err = sets.Narrow(ctx, name)
	}
	return err
}
