package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/node/reload"
	"github.com/toolberth/toolberth/internal/store"
)

// configs are the --config files of serve or worker.
type configs struct {
	paths   []string
	dialect dialectFlag

	files     *reload.Files
	hangups   chan os.Signal
	following sync.WaitGroup
}

func (c *configs) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&c.paths, "config", nil, "config `file` whose servers to register and keep current; may be repeated")
	c.dialect.add(cmd)
}

func (c *configs) load(log *slog.Logger) (err error) {
	if len(c.paths) == 0 {
		return nil
	}
	c.hangups = make(chan os.Signal, 1)
	signal.Notify(c.hangups, syscall.SIGHUP)
	c.files, err = reload.Load(c.paths, config.Options{Dialect: string(c.dialect)}, log)
	return err
}

// follow registers the files' servers, and keeps them current until ctx ends.
func (c *configs) follow(ctx context.Context, f *fleet) error {
	if c.files == nil {
		return nil
	}
	// The store is read first, so that a wipe during the registration is noticed.
	var id store.Fleet
	if err := store.Retry(ctx, func() (err error) {
		id, err = f.store.State.ReadFleet(ctx)
		return err
	}); err != nil {
		return err
	}
	registrar, err := f.newClient(ctx, f.tenant, noCatalogs)
	if err != nil {
		return err
	}
	if err := c.files.Register(ctx, registrar); err != nil {
		registrar.Close()
		return fmt.Errorf("registering the config's servers: %w", err)
	}
	c.following.Go(func() {
		defer registrar.Close()
		c.files.Follow(ctx, registrar, f.store, id.Store, c.hangups)
	})
	return nil
}
