package admin

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
)

// Revisions compares the catalogs of one server, and approves its held changes.
// Where a method takes a holder, "" is the server's own catalog, and a name is the
// catalog of that caller's credential.
type Revisions struct {
	caller *access.Caller
	client *client.Client
	server *client.Server
}

// Revisions returns those of a server.
func (s Servers) Revisions(server *client.Server) Revisions {
	return Revisions{s.caller, s.client, server}
}

// Comparison is how two catalogs of a server differ, as far as the caller may know.
type Comparison struct {
	Server string `json:"server"`
	// From and To are revisions. A held change has neither.
	From uint64 `json:"from,omitempty"`
	To   uint64 `json:"to,omitempty"`
	Held bool   `json:"held"`
	// ApprovedBy names those who approved the held changes between the two revisions.
	ApprovedBy []string `json:"approvedBy,omitempty"`
	// Digest is that of the newer catalog.
	Digest   string `json:"digest"`
	Breaking bool   `json:"breaking"`
	events.Diff
	// Callers used a removed or changed tool within the audit stream's span. Only those who may
	// read that are told. CallersIncomplete says that not all of it could be read in time.
	Callers           []client.ToolUse `json:"callers,omitempty"`
	CallersIncomplete bool             `json:"callersIncomplete,omitempty"`
	// Hidden says that tools which the caller may not know of differ too.
	Hidden bool `json:"-"`

	newer map[definitionKey]events.Definition
}

type definitionKey struct {
	kind events.Kind
	name string
}

// Definition returns what a change leaves in the newer catalog, if anything.
func (c *Comparison) Definition(change events.Change) (events.Definition, bool) {
	d, ok := c.newer[definitionKey{change.Kind, change.Name}]
	return d, ok
}

// Compare compares two revisions. Revision 0 is the empty catalog. A definition that was withdrawn
// to await approval counts as it was last published.
func (r Revisions) Compare(ctx context.Context, from, to uint64) (*Comparison, error) {
	if err := authorize(r.caller, access.See, access.Server(r.server.Name())); err != nil {
		return nil, err
	}
	before, err := r.catalogAt(ctx, from)
	if err != nil {
		return nil, err
	}
	after, err := r.catalogAt(ctx, to)
	if err != nil {
		return nil, err
	}
	var kept keptHistory
	kept, err = r.client.History(ctx, r.server.Name())
	if err != nil {
		return nil, err
	}
	diff, whole, err := registry.CompareRevisions(
		registry.Revision{Catalog: before, Held: kept.held(from)}, registry.Revision{Catalog: after, Held: kept.held(to)},
		func(revision uint64) (*events.Catalog, error) {
			if kept.event(revision) == nil {
				return nil, nil
			}
			return r.catalogAt(ctx, revision)
		})
	if err != nil {
		return nil, err
	}
	c := r.known(diff, after.Digest(), whole)
	c.From, c.To, c.ApprovedBy = from, to, kept.approvers(from, to)
	r.addCallers(ctx, c)
	return c, nil
}

// FilteredTools names the tools that the server's own filters hide from agents.
func (r Revisions) FilteredTools(ctx context.Context) (names []string, err error) {
	name, record := r.server.Name(), r.server.Record()
	if err := authorize(r.caller, access.SeeWithheld, access.Server(name)); err != nil {
		return nil, err
	}
	if record.Catalog == nil || record.View.Include == nil && record.View.Exclude == nil {
		return nil, nil
	}
	whole, err := r.catalogAt(ctx, record.Revision)
	if err != nil {
		return nil, err
	}
	for _, tool := range whole.Tools {
		if !record.View.Offers(tool.Name) && KnowsTool(r.caller, name, record.View, tool.Name) {
			names = append(names, tool.Name)
		}
	}
	return names, nil
}

func (r Revisions) catalogAt(ctx context.Context, revision uint64) (*events.Catalog, error) {
	if revision == 0 {
		return new(events.Catalog), nil
	}
	return r.client.CatalogAt(ctx, r.server.Name(), revision)
}

// known returns the part of a diff that the caller may know.
func (r Revisions) known(diff events.Diff, digest string, after *events.Catalog) *Comparison {
	c := &Comparison{Server: r.server.Name(), Digest: digest, Diff: diff}
	filters, all := r.server.Record().View, len(c.Changes)
	c.Changes = slices.DeleteFunc(c.Changes, func(change events.Change) bool {
		return change.Kind == events.Tool && !KnowsTool(r.caller, c.Server, filters, change.Name)
	})
	c.Breaking, c.Hidden = c.Diff.Breaking(), len(c.Changes) < all
	c.SetDefinitions(after)
	return c
}

// Held returns the change that awaits approval, or [client.ErrNothingHeld].
func (r Revisions) Held(ctx context.Context, holder string) (*Comparison, error) {
	if err := authorize(r.caller, access.SeeWithheld, access.Server(r.server.Name())); err != nil {
		return nil, err
	}
	c, err := r.held(ctx, holder)
	if err == nil {
		r.addCallers(ctx, c)
	}
	return c, err
}

func (r Revisions) held(ctx context.Context, holder string) (*Comparison, error) {
	held, err := r.client.Held(ctx, r.server.Name(), holder)
	if err != nil {
		return nil, err
	}
	c := r.known(events.Compare(held.Approved, held.Candidate), held.Digest, held.Candidate)
	c.Held = true
	return c, nil
}

// ErrChangedAgain refuses the approval of a change that is no longer the held one.
var ErrChangedAgain = errors.New("the server has changed again since that was shown: review the latest change")

// Approve releases the held change that has the digest, and returns once it is published.
func (r Revisions) Approve(ctx context.Context, holder, digest string) error {
	if err := r.authorizeApproval(ctx, holder, digest); err != nil {
		return err
	}
	return r.client.Approve(r.asCaller(ctx), r.server.Name(), holder, digest)
}

func (r Revisions) asCaller(ctx context.Context) context.Context {
	return audit.WithPerson(audit.WithActor(ctx, r.caller.Name), r.caller.Person)
}

// authorizeApproval also refuses a change that the caller could not be shown whole.
func (r Revisions) authorizeApproval(ctx context.Context, holder, digest string) error {
	if err := authorize(r.caller, access.Approve, access.Server(r.server.Name())); err != nil || r.caller.SeesEveryTool() {
		return err
	}
	held, err := r.held(ctx, holder)
	switch {
	case err != nil:
		return err
	case held.Digest != digest:
		return ErrChangedAgain
	case held.Hidden:
		return events.Errorf(events.Denied, "the change touches tools that your token does not cover")
	}
	return nil
}

var errStored = errors.New("the approval is stored")

// ApproveNoWait is [Revisions.Approve], but returns once the approval is stored.
func (r Revisions) ApproveNoWait(ctx context.Context, holder, digest string) error {
	if err := r.authorizeApproval(ctx, holder, digest); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	watching.Go(func() {
		for change := range r.client.Watch(ctx) {
			if change.Name == r.server.Name() && change.Server != nil && change.Server.Record().Approved[holder].Digest == digest {
				stop(errStored)
			}
		}
	})
	err := r.client.Approve(r.asCaller(ctx), r.server.Name(), holder, digest)
	if errors.Is(context.Cause(ctx), errStored) {
		return nil
	}
	return err
}
