package client

import (
	"context"
	"errors"

	"github.com/cenkalti/backoff/v4"

	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/store"
)

// holdKey keeps the fleet key current until it is released. It returns nil if there is none.
func holdKey(s *store.Store, o Options) (*keyring.Holder, error) {
	if o.Key == "" {
		return nil, nil
	}
	keys, isNew, err := keyring.Hold(s, o.Key, keyring.Options{Logger: o.Logger})
	if err == nil && isNew { // or else whoever shares it knows better when to
		keys.Follow()
	}
	return keys, err
}

// checkKey keeps a client with the wrong key from sealing what no worker can open.
func checkKey(ctx context.Context, keys *keyring.Holder) error {
	if keys == nil {
		return errors.New("this needs the fleet key: set TOOLBERTH_KEY or --key-file, or Options.Key in a program")
	}
	return store.Retry(ctx, func() error {
		_, err := keys.Sync(ctx)
		if errors.Is(err, store.ErrWrongKey) || errors.Is(err, store.ErrNewerFormat) {
			return backoff.Permanent(err)
		}
		return err
	})
}
