package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
)

// member is the config files of serve. A gateway has a nil one, whose methods do
// nothing. It runs no worker yet.
type member struct {
	configs configs
}

func (m *member) addFlags(cmd *cobra.Command, _ bool) { m.configs.addFlags(cmd) }

func (m *member) prepare(a *app) error {
	if m == nil {
		return nil
	}
	return m.configs.load(a.log)
}

func (m *member) start(ctx context.Context, f *fleet, _ int, _ time.Duration) error {
	if m == nil {
		return nil
	}
	return m.configs.follow(ctx, f)
}

func (m *member) id() string           { return "" }
func (m *member) ready() error         { return nil }
func (m *member) failed() <-chan error { return nil }

func (m *member) stop(context.Context) {
	if m != nil {
		m.configs.following.Wait()
	}
}
