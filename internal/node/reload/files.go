// Package reload keeps a tenant's servers and tool sets equal to some config files.
package reload

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
)

// keepPruned is how long a server that has left a file may take to return. Half a YAML
// or TOML file can be valid, so a slow save looks like a removal.
const keepPruned = 10 * time.Minute

// Files are config files, each as it was when it could last be read. One
// goroutine at a time may use them.
type Files struct {
	options  config.Options
	log      *slog.Logger
	files    []*config.File
	commands *config.Runner
	// toolsets is set by Start.
	toolsets *admin.Toolsets
	// broken has, by path, the failure that was last logged.
	broken map[string]string
	// incomplete is set while some server could not be registered.
	incomplete bool
	// optional says that a missing file has no servers.
	optional bool
	// unread is set until an optional file has first been read. Its stored servers stay meanwhile.
	unread bool
}

// LoadOptional returns a file that need not be there, or be readable yet. The path is absolute.
func LoadOptional(path string, log *slog.Logger) *Files {
	f := &Files{log: log, commands: config.NewRunner(log), files: []*config.File{{Path: path}}, broken: map[string]string{}, optional: true, unread: true}
	f.reread()
	return f
}

// Load reads the files, and fails if any cannot be read.
func Load(paths []string, o config.Options, log *slog.Logger) (*Files, error) {
	f := &Files{options: o, log: log, commands: config.NewRunner(log), broken: map[string]string{}}
	for _, path := range paths {
		file, err := config.Load(path, o)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(f.files, func(other *config.File) bool { return other.Path == file.Path }) {
			f.files = append(f.files, file)
			f.report(file)
		}
	}
	return f, nil
}

// reread reads the files again, and reports whether any server differs. A file
// that cannot be read keeps the servers that it had.
func (f *Files) reread() (changed bool) {
	f.options.Outputs = f.commands.Outputs()
	for i, old := range f.files {
		file, err := config.Load(old.Path, f.options)
		if f.optional && errors.Is(err, fs.ErrNotExist) {
			file, err = &config.File{Path: old.Path}, nil
		}
		if err != nil {
			if f.broken[old.Path] != err.Error() {
				f.log.Error("the config cannot be read; its servers stay as they were", "file", old.Path, "error", err)
			}
			f.broken[old.Path] = err.Error()
			file = old.With(f.options.Outputs)
			f.files[i], changed = file, changed || differ(file, old)
			continue
		}
		if f.broken[old.Path] != "" {
			f.log.Info("the config can be read again", "file", old.Path)
			delete(f.broken, old.Path)
		}
		if f.files[i] = file; f.unread || differ(file, old) {
			changed, f.unread = true, false
			f.report(file)
		}
	}
	return changed
}

func (f *Files) report(file *config.File) {
	notes := len(file.Notes)
	for _, s := range file.Servers {
		for _, guess := range s.Guesses {
			f.log.Warn("a value in a server's entry is in doubt", "file", file.Path, "server", s.Spec.Name, "note", guess.String())
		}
		if notes += len(s.Notes); s.Spec.Invalid != "" && !s.Spec.Disabled && !s.Spec.Waiting {
			f.log.Warn("a server's entry cannot be used", "file", file.Path, "server", s.Spec.Name, "reason", s.Spec.Invalid)
		}
	}
	for _, set := range file.Toolsets {
		notes += len(set.Notes)
	}
	f.log.Info("read the config", "file", file.Path, "dialect", file.Dialect, "servers", len(file.Servers))
	if notes > 0 {
		f.log.Info("the config has notes, which `toolberth check` shows", "file", file.Path, "notes", notes)
	}
}

// Paths returns every file that the servers depend on.
// Paths returns the files, and those that they read.
func (f *Files) Paths() (paths []string) {
	for _, file := range f.files {
		paths = append(append(paths, file.Path), file.Reads...)
	}
	return paths
}

// Register makes the tenant's servers equal to the files. Servers that were
// registered another way stay, unless a file has their name. The failure of
// single servers is no error: it is logged, and [Files.Follow] tries them again.
func (f *Files) Register(ctx context.Context, c *client.Client) error {
	if f.unread {
		return nil
	}
	// The tool sets go first, or a new server could be in one that is about to exclude it.
	specs, toolsetFailure := f.specs(), f.applyToolsets(ctx)
	var failures []error
	for _, prune := range f.passes() {
		failures = nil
		for i, file := range f.files {
			before := c.Snapshot()
			outcomes, err := c.Apply(ctx, specs[i], client.ApplyOptions{Source: file.Path, Prune: prune, KeepPruned: keepPruned})
			if err != nil && (outcomes == nil || ctx.Err() != nil) {
				return err
			}
			failures = append(failures, err)
			f.logOutcomes(file.Path, before, outcomes)
		}
	}
	err := errors.Join(append(failures, toolsetFailure)...)
	if err != nil && !f.incomplete {
		f.log.Error("some servers or tool sets could not be registered; trying again", "error", err)
	}
	f.incomplete = err != nil
	return nil
}

// passes says, for each pass over the files, whether it prunes. With several files nothing is
// pruned until all are registered, so that a server that moved from one to another keeps its connection.
func (f *Files) passes() []bool {
	if len(f.files) > 1 {
		return []bool{false, true}
	}
	return []bool{true}
}

// specs returns each file's servers. A name belongs to the first file that has it.
func (f *Files) specs() [][]events.Spec {
	specs, first := make([][]events.Spec, len(f.files)), map[string]string{}
	for i, file := range f.files {
		for _, spec := range file.Specs() {
			if err := events.CheckName(spec.Name); err != nil {
				// No later try could register it.
				f.log.Warn("a server's name cannot be used", "file", file.Path, "error", err)
			} else if used, taken := first[spec.Name]; taken {
				f.log.Warn("a server is defined in two files; the first is used", "server", spec.Name, "used", used, "ignored", file.Path)
			} else {
				first[spec.Name], specs[i] = file.Path, append(specs[i], spec)
			}
		}
	}
	return specs
}

func (f *Files) logOutcomes(path string, before client.Snapshot, outcomes []client.Applied) {
	const listed = 20
	names := map[client.Action][]string{}
	for _, o := range outcomes {
		names[o.Action] = append(names[o.Action], o.Name)
		if s, ok := before.Server(o.Name); ok && (o.Action == client.Replaced || o.Action == client.Updated) {
			if source := s.Record().Source; source != path {
				f.log.Warn("the config takes over a server", "file", path, "server", o.Name, "from", source)
			}
		}
	}
	var attrs []any
	for _, action := range []client.Action{client.Added, client.Replaced, client.Updated, client.Pruned} {
		if n := len(names[action]); n > listed {
			attrs = append(attrs, string(action)+"Count", n)
		} else if n > 0 {
			attrs = append(attrs, string(action), names[action])
		}
	}
	if len(attrs) > 0 {
		f.log.Info("applied the config", append([]any{"file", path}, attrs...)...)
	}
}
