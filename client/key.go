package client

import (
	"context"
	"errors"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/store"
)

// holdKey keeps the fleet key, if there is one, current until the client closes.
func (c *Client) holdKey(o Options) error {
	if o.Key == "" {
		return nil
	}
	keys, isNew, err := keyring.Hold(c.store, o.Key, keyring.Options{Logger: o.Logger})
	if err != nil {
		return err
	}
	if isNew { // or else whoever shares it knows better when to
		keys.Follow()
	}
	c.keys, c.key = keys, keys.Key
	return nil
}

// releaseKey does so once the client has closed.
func (c *Client) releaseKey(ctx context.Context) {
	<-ctx.Done()
	c.keys.Release()
}

// checkKey keeps a client with the wrong key from sealing what no worker can open.
func (c *Client) checkKey(ctx context.Context) error {
	if c.keys == nil {
		return errors.New("this needs the fleet key: set TOOLBERTH_KEY or --key-file, or Options.Key in a program")
	}
	return store.Retry(ctx, func() error {
		_, err := c.keys.Sync(ctx)
		if errors.Is(err, store.ErrWrongKey) || errors.Is(err, store.ErrNewerFormat) {
			return backoff.Permanent(err)
		}
		return err
	})
}
