package node

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node/reload"
	"github.com/toolberth/toolberth/internal/store"
)

// ConfigOptions name the config files whose servers a node registers and keeps current.
type ConfigOptions struct {
	Paths []string
	// Dialect is "" to have it detected.
	Dialect string
	// Reload has the files read and registered again, even if nothing changed.
	Reload <-chan os.Signal
}

// configFollower keeps the tenant's servers equal to the config files.
type configFollower struct {
	// files is nil if there are none.
	files     *reload.Files
	signals   <-chan os.Signal
	following sync.WaitGroup
}

func loadConfigs(o ConfigOptions, log *slog.Logger) (*configFollower, error) {
	if len(o.Paths) == 0 {
		return new(configFollower), nil
	}
	files, err := reload.Load(o.Paths, config.Options{Dialect: o.Dialect}, log)
	if err != nil {
		return nil, err
	}
	return &configFollower{files: files, signals: o.Reload}, nil
}

// wait returns once following has stopped.
func (c *configFollower) wait() { c.following.Wait() }

// follow registers the files' servers, and keeps them current until ctx ends.
func (c *configFollower) follow(ctx context.Context, f *Fleet) error {
	if c.files == nil {
		return nil
	}
	// The store is read first, so that a wipe during the registration is noticed.
	var id store.Fleet
	if err := store.Retry(ctx, func() (err error) {
		id, err = f.Store.State.ReadFleet(ctx)
		return err
	}); err != nil {
		return err
	}
	key, err := f.key()
	if err != nil {
		return err
	}
	toolsets := admin.NewToolsets(access.Operator(f.options.Actor, f.options.Tenant), f.Store, key, f.options.Logger)
	registrar, err := f.NewClient(ctx, f.options.Tenant, NoCatalogs)
	if err != nil {
		return err
	}
	if err := c.files.Start(ctx, registrar, toolsets); err != nil {
		registrar.Close()
		return fmt.Errorf("registering the config's servers: %w", err)
	}
	c.following.Go(func() {
		defer registrar.Close()
		c.files.Follow(ctx, registrar, f.Store, id.Store, c.signals)
	})
	return nil
}
