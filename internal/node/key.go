package node

import (
	"context"
	"errors"
	"os"

	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/keyring"
	"github.com/toolberth/toolberth/internal/seal"
)

// rereadKeys returns what the key file and the data folder have now.
func (o FleetOptions) rereadKeys() (texts []string) {
	if text, err := os.ReadFile(o.KeyFile); err == nil {
		texts = append(texts, string(text))
	}
	if dir, err := DataDir(o.DataDir); err == nil {
		if text, err := embedded.ReadKey(dir); err == nil {
			texts = append(texts, text)
		}
	}
	return texts
}

// Keys returns the holder of the fleet key, or an error that says how to give one.
func (f *Fleet) Keys() (*keyring.Holder, error) {
	if f.keys == nil {
		return nil, errors.New("this needs the fleet key: set TOOLBERTH_KEY or --key-file; for a new fleet, make one with `openssl rand -base64 32`")
	}
	return f.keys, nil
}

// key returns the fleet key, which is current once the store has confirmed it.
func (f *Fleet) key() (*seal.Key, error) {
	keys, err := f.Keys()
	if err != nil {
		return nil, err
	}
	return keys.Key, nil
}

// Key returns the fleet key, for a command that may find no store to confirm it.
func (f *Fleet) Key() (*seal.Key, error) { return f.key() }

// CheckedKey returns the fleet key, once the store has confirmed it.
func (f *Fleet) CheckedKey(ctx context.Context) (*seal.Key, error) {
	keys, err := f.Keys()
	if err != nil {
		return nil, err
	}
	if _, err := keys.Sync(ctx); err != nil {
		return nil, err
	}
	return keys.Key, nil
}
