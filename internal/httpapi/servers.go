package httpapi

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
)

// defaultSource is the source of a server that is registered with none.
const defaultSource = "the HTTP API"

// Apply is a set of servers to register.
type Apply struct {
	Entries map[string]Entry `json:"mcpServers,omitempty" jsonschema:"Config entries by name, in which nothing is expanded"`
	Specs   []events.Spec    `json:"specs,omitzero" jsonschema:"Entries that have been read already, as the command line sends them"`
	Source  string           `json:"source,omitempty" jsonschema:"What registers them, such as a repository's name"`
	Prune   bool             `json:"prune,omitempty" jsonschema:"Remove the other servers of this source"`
	DryRun  bool             `json:"dryRun,omitempty" jsonschema:"Say what would change, and change nothing"`
	OnlyNew bool             `json:"onlyNew,omitempty" jsonschema:"Refuse to replace another server of the name. It takes one server"`
	// These are the fields of specs that have no JSON.
	Waiting []string          `json:"waiting,omitempty" jsonschema:"The specs that lack a command's output, whose servers stay as they are"`
	Recipes map[string]string `json:"recipes,omitempty" jsonschema:"For each spec that has a command's output, a digest of the rest"`
}

// Applied is an [admin.Applied] with all of its fields.
type Applied struct {
	admin.Applied
	TakenOver bool `json:"takenOver,omitempty"`
	Disabled  bool `json:"disabled,omitempty"`
}

// Activities has the activity of each server, by name.
type Activities struct {
	Servers map[string]events.Activity `json:"servers"`
	Missing string                     `json:"missing,omitempty" jsonschema:"Why some workers' servers are left out"`
}

func listServers(ctx context.Context, x *exchange) error {
	servers, err := x.tenant.Servers(ctx, x.query.flag("catalog"))
	return replyList(ctx, x, servers, err)
}

func getServer(ctx context.Context, x *exchange) error {
	server, err := x.tenant.Server(ctx, x.server(), x.query.flag("catalog"))
	if err != nil {
		return err
	}
	return x.replyLarge(ctx, server)
}

func putServer(ctx context.Context, x *exchange) error {
	entry, err := decode[Entry](ctx, x, maxSmallBytes)
	if err != nil {
		return err
	}
	set := Apply{Entries: map[string]Entry{x.server(): entry}, Source: x.query.Get("source"), DryRun: x.query.flag("dryRun")}
	specs, err := set.admit(x.AllowStdio)
	if err != nil {
		return err
	} else if invalid := whyInvalid(specs[0]); invalid != "" {
		return badRequest("server %q was not registered: %s", x.server(), invalid)
	}
	applied, err := set.register(ctx, x, specs)
	if err != nil {
		return err
	} else if applied[0].Action == client.Added && !set.DryRun {
		return x.reply(http.StatusCreated, applied[0])
	}
	return x.reply(http.StatusOK, applied[0])
}

func applyServers(ctx context.Context, x *exchange) error {
	set, err := decode[Apply](ctx, x, maxApplyBytes)
	switch {
	case err != nil:
		return err
	case set.Entries == nil && set.Specs == nil: // or a prune would remove them all
		return badRequest(`give the servers in "mcpServers"`)
	case set.Prune && set.Source == "":
		return badRequest(`"prune" needs the "source" whose servers it removes`)
	case set.OnlyNew && (len(set.Entries)+len(set.Specs) != 1 || set.Prune || set.DryRun):
		return badRequest(`"onlyNew" takes one server, and neither "prune" nor "dryRun"`)
	}
	specs, err := set.admit(x.AllowStdio)
	if err != nil {
		return err
	}
	applied, err := set.register(ctx, x, specs)
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, applied)
}

// admit returns the set's specs as they may be registered, or refuses the whole set.
func (set Apply) admit(allowStdio bool) ([]events.Spec, error) {
	specs := set.Specs
	for i, spec := range specs {
		specs[i].Waiting, specs[i].Recipe = slices.Contains(set.Waiting, spec.Name), set.Recipes[spec.Name]
	}
	for _, name := range slices.Sorted(maps.Keys(set.Entries)) {
		spec, err := readEntry(name, set.Entries[name])
		if err != nil {
			return nil, err
		}
		specs = append(specs, spec)
	}
	for i := range specs {
		if err := confine(&specs[i], allowStdio); err != nil {
			return nil, err
		}
	}
	return specs, nil
}

func (set Apply) register(ctx context.Context, x *exchange, specs []events.Spec) (_ []Applied, err error) {
	for _, spec := range specs {
		if err := x.checkDestination(ctx, spec); err != nil {
			return nil, err
		}
	}
	var outcomes []admin.Applied
	if source := cmp.Or(set.Source, defaultSource); set.OnlyNew {
		outcomes, err = x.tenant.Add(ctx, specs[0], source)
	} else {
		outcomes, err = x.tenant.Apply(ctx, specs, client.ApplyOptions{Source: source, Prune: set.Prune, DryRun: set.DryRun})
	}
	if err != nil && outcomes != nil {
		return nil, events.Errorf(events.OutcomeUnknown, "not every server was registered, so apply again: %v", err)
	}
	return showApplied(outcomes), err
}

func showApplied(outcomes []admin.Applied) []Applied {
	applied := make([]Applied, len(outcomes))
	for i, one := range outcomes {
		applied[i] = Applied{one, one.TakenOver, one.Disabled}
	}
	return applied
}

func removeServer(ctx context.Context, x *exchange) error {
	if err := x.tenant.Remove(ctx, x.server()); err != nil {
		return err
	}
	return x.replyNothing(http.StatusNoContent)
}

func runJob(kind events.JobKind) func(context.Context, *exchange) error {
	return func(ctx context.Context, x *exchange) error {
		if x.query.flag("noWait") {
			if err := x.tenant.QueueJob(ctx, kind, x.server()); err != nil {
				return err
			}
			return x.replyNothing(http.StatusAccepted)
		}
		server, err := x.tenant.RunJob(ctx, kind, x.server())
		if err != nil {
			return err
		}
		return x.reply(http.StatusOK, server)
	}
}

func getActivity(ctx context.Context, x *exchange) error {
	activity, err := x.tenant.Activity(ctx, x.server())
	if err != nil {
		return err
	}
	return x.reply(http.StatusOK, activity)
}

func listActivity(ctx context.Context, x *exchange) error {
	// A frozen worker must not hide what the others say.
	asking, cancel := context.WithTimeout(ctx, 1500*time.Millisecond)
	defer cancel()
	found, err := x.tenant.Activities(asking)
	all := Activities{Servers: found}
	if err != nil {
		all.Missing = err.Error()
	}
	return x.replyLarge(ctx, all)
}
