package cli

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
)

// slowCommand is how long apply waits for the entries' commands before it registers the other servers.
const slowCommand = time.Second

// applyFunc registers servers.
type applyFunc func(context.Context, []events.Spec, client.ApplyOptions) ([]admin.Applied, error)

// applyFile registers a file's servers, after running their commands unless it is a dry run.
func applyFile(ctx context.Context, apply applyFunc, file *config.File, o client.ApplyOptions) ([]admin.Applied, error) {
	if o.DryRun {
		return apply(ctx, file.Specs(), o)
	}
	runner := config.NewRunner(slog.New(slog.DiscardHandler))
	defer runner.Close()
	read := func(outputs map[config.Command]config.Output) []config.Server {
		file = file.With(outputs)
		return file.Servers
	}
	brief, cancel := context.WithTimeout(ctx, slowCommand)
	defer cancel()
	var early []admin.Applied
	if runner.Await(brief, read) != nil {
		ready := slices.DeleteFunc(file.Specs(), func(s events.Spec) bool { return s.Waiting })
		early, _ = apply(ctx, ready, client.ApplyOptions{Source: o.Source}) // what fails is tried again below
		if err := runner.Await(ctx, read); err != nil {
			return nil, err
		}
	}
	applied, err := apply(ctx, file.Specs(), o)
	for _, first := range early {
		if i := slices.IndexFunc(applied, func(a admin.Applied) bool { return a.Name == first.Name }); i >= 0 && applied[i].Action == client.Unchanged {
			applied[i] = first
		}
	}
	return applied, err
}

// readEntry reads an entry that is given as JSON, and runs its commands.
func readEntry(ctx context.Context, name string, text []byte) (server config.Server, err error) {
	runner := config.NewRunner(slog.New(slog.DiscardHandler))
	defer runner.Close()
	err = runner.Await(ctx, func(outputs map[config.Command]config.Output) []config.Server {
		server = config.Entry(name, text, ".", config.Options{Outputs: outputs})
		return []config.Server{server}
	})
	return server, err
}
