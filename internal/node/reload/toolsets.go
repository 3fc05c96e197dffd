package reload

import (
	"context"
	"reflect"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/toolset"
)

// differ reports whether two readings of a file would be applied differently.
func differ(a, b *config.File) bool {
	return !reflect.DeepEqual(a.Specs(), b.Specs()) || !reflect.DeepEqual(a.Sets(), b.Sets())
}

// applyToolsets makes the tenant's tool sets equal to the files'. A name belongs to the first
// file that has it. Pruning comes last, so that a set that moved to another file is never missing.
func (f *Files) applyToolsets(ctx context.Context) error {
	if f.toolsets == nil {
		return nil
	}
	sets, first := make([][]toolset.Set, len(f.files)), map[string]string{}
	for i, file := range f.files {
		for _, set := range file.Sets() {
			if used, taken := first[set.Name]; taken {
				f.log.Warn("a tool set is defined in two files; the first is used", "toolset", set.Name, "used", used, "ignored", file.Path)
			} else {
				first[set.Name], sets[i] = file.Path, append(sets[i], set)
			}
		}
	}
	for _, prune := range f.passes() {
		for i, file := range f.files {
			outcomes, err := f.toolsets.Apply(ctx, sets[i], client.ApplyOptions{Source: file.Path, Prune: prune})
			f.logToolsets(file.Path, outcomes)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *Files) logToolsets(path string, outcomes []admin.Applied) {
	for _, o := range outcomes {
		switch {
		case o.Action == client.Unchanged:
		case o.Invalid != "":
			f.log.Warn("a tool set cannot be used, and allows nothing", "file", path, "toolset", o.Name, "reason", o.Invalid)
		case o.TakenOver:
			f.log.Warn("the config takes over a tool set", "file", path, "toolset", o.Name, "from", o.PreviousSource)
		default:
			f.log.Info("applied a tool set", "file", path, "toolset", o.Name, "action", o.Action)
		}
	}
}
