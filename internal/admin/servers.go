package admin

import (
	"context"
	"fmt"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/rpc"
)

// Servers registers a tenant's servers, and has them refreshed and reconnected.
type Servers struct {
	caller *access.Caller
	client *client.Client
}

// NewServers returns the servers as the caller may act on them. The client must be
// that of the caller's tenant.
func NewServers(caller *access.Caller, c *client.Client) Servers { return Servers{caller, c} }

// Find returns a server with only the tools that the caller may see.
func (s Servers) Find(name string) (*client.Server, error) {
	if err := authorize(s.caller, access.See, access.Server(name)); err != nil {
		return nil, err
	}
	server, ok := s.client.Snapshot().Server(name)
	if !ok {
		return nil, rpc.ErrNoServer(s.caller.Tenant, name)
	}
	return Visible(s.caller, server), nil
}

// Applied is what became of one server or tool set.
type Applied struct {
	client.Applied
	// Kind is [ToolsetKind], or "" for a server.
	Kind string `json:"kind,omitempty"`
	// Invalid is why an enabled server cannot be used.
	Invalid string `json:"invalid,omitempty"`
	// PreviousSource had the name before, if it was another source.
	PreviousSource string `json:"previousSource,omitempty"`
	// Changes names the settings that differ, in a dry run.
	Changes []string `json:"changes,omitempty"`
	// TakenOver says so even if that source had no name.
	TakenOver bool `json:"-"`
	Disabled  bool `json:"-"`
}

// Apply registers servers. If only some fail, the outcomes come with the error.
func (s Servers) Apply(ctx context.Context, specs []events.Spec, o client.ApplyOptions) ([]Applied, error) {
	if err := authorize(s.caller, access.Register, access.Target{}); err != nil {
		return nil, err
	}
	return s.apply(ctx, specs, o)
}

// Add registers one server, unless a different one has its name.
func (s Servers) Add(ctx context.Context, spec events.Spec, source string) ([]Applied, error) {
	if err := authorize(s.caller, access.Register, access.Target{}); err != nil {
		return nil, err
	}
	specs := []events.Spec{spec}
	if old, exists := s.client.Snapshot().Server(spec.Name); exists {
		would, err := s.client.Apply(ctx, specs, client.ApplyOptions{Source: source, DryRun: true})
		if err != nil {
			return nil, err
		} else if would[0].Action != client.Unchanged {
			return nil, fmt.Errorf("there is a server %q already, from %s; give --replace, or another name", spec.Name, old.Record().Source)
		}
	}
	return s.apply(ctx, specs, client.ApplyOptions{Source: source})
}

func (s Servers) apply(ctx context.Context, specs []events.Spec, o client.ApplyOptions) ([]Applied, error) {
	before := s.client.Snapshot()
	applied, err := s.client.Apply(audit.WithActor(ctx, s.caller.Name), specs, o)
	if err != nil && applied == nil {
		return nil, err
	}
	outcomes := make([]Applied, len(applied))
	for i, one := range applied {
		outcome := Applied{Applied: one}
		if old, ok := before.Server(one.Name); ok && old.Record().Source != o.Source {
			outcome.TakenOver, outcome.PreviousSource = true, old.Record().Source
		}
		// The pruned servers follow those of the specs.
		if i < len(specs) && specs[i].Disabled {
			outcome.Disabled = true
		} else if i < len(specs) {
			outcome.Invalid = specs[i].Invalid
		}
		outcomes[i] = outcome
	}
	return outcomes, err
}

// Remove unregisters a server.
func (s Servers) Remove(ctx context.Context, name string) error {
	if err := authorize(s.caller, access.Register, access.Server(name)); err != nil {
		return err
	}
	return s.client.Remove(audit.WithActor(ctx, s.caller.Name), name)
}

// jobs are those that an operator can ask for.
var jobs = map[events.JobKind]struct {
	action access.Action
	run    func(*client.Client, context.Context, string) (*client.Server, error)
}{
	events.Refresh:   {access.Refresh, (*client.Client).Refresh},
	events.Reconnect: {access.Reconnect, (*client.Client).Reconnect},
}

// RunJob has a server refreshed or reconnected, and returns it as the job left it.
func (s Servers) RunJob(ctx context.Context, kind events.JobKind, name string) (*client.Server, error) {
	if err := authorize(s.caller, jobs[kind].action, access.Server(name)); err != nil {
		return nil, err
	}
	server, err := jobs[kind].run(s.client, audit.WithActor(ctx, s.caller.Name), name)
	if err != nil {
		return nil, err
	}
	return Visible(s.caller, server), nil
}

// QueueJob is [Servers.RunJob], but returns once the job is stored.
func (s Servers) QueueJob(ctx context.Context, kind events.JobKind, name string) error {
	if err := authorize(s.caller, jobs[kind].action, access.Server(name)); err != nil {
		return err
	}
	return s.client.Queue(audit.WithActor(ctx, s.caller.Name), kind, name)
}
