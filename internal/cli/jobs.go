package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
)

// jobs is one run of refresh or reconnect.
type jobs struct {
	ui          *console
	kind        events.JobKind
	all, noWait bool
	asJSON      *bool
	parallel    int
	timeout     time.Duration
}

// jobOutcome is how one server's job ended.
type jobOutcome struct {
	Name string `json:"name"`
	// Outcome is queued, changed, unchanged or failed.
	Outcome  string `json:"outcome"`
	Revision uint64 `json:"revision"`
	Tools    int    `json:"tools"`
	Error    string `json:"error,omitempty"`
}

func jobCommand(ui *console, conn connector, kind events.JobKind, cmd *cobra.Command) *cobra.Command {
	j := &jobs{ui: ui, kind: kind, asJSON: jsonFlag(cmd)}
	cmd.Flags().BoolVar(&j.all, "all", false, "every server of the tenant that is neither disabled nor invalid")
	cmd.Flags().BoolVar(&j.noWait, "no-wait", false, "return once the job is stored")
	cmd.Flags().IntVar(&j.parallel, "parallel", 16, "`number` of servers at once, with --all")
	cmd.Flags().DurationVar(&j.timeout, "timeout", 2*time.Minute, "how long to wait for each server")
	cmd.Args, cmd.ValidArgsFunction = takes("[NAME]"), conn.completeServer
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if j.all == (len(names) == 1) {
			return usagef("give either a server's name or --all")
		} else if j.parallel < 1 || j.timeout <= 0 {
			return usagef("--parallel and --timeout must be more than 0")
		}
		return conn.writing().withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
			servers, err := j.pickServers(cmd.Context(), conn, b, names)
			if err != nil {
				return err
			}
			return j.run(cmd.Context(), b, servers)
		})
	}
	return cmd
}

func (j *jobs) pickServers(ctx context.Context, conn connector, b backend, names []string) (servers []admin.Server, err error) {
	if !j.all {
		s, err := conn.findServer(ctx, b, names[0], false)
		if err == nil && !s.Runs {
			err = fmt.Errorf("server %q has no connection: %s", s.Name, whyNotListed(s.Status))
		}
		return []admin.Server{s}, err
	}
	all, err := b.Servers(ctx, false)
	for _, s := range all {
		if s.Runs {
			servers = append(servers, s)
		} else {
			j.ui.errOut.Printf("Skipping %s, which is %s.\n", s.Name, s.State)
		}
	}
	return servers, err
}

func (j *jobs) run(ctx context.Context, ops backend, servers []admin.Server) error {
	outcomes := make([]jobOutcome, len(servers))
	var mu sync.Mutex
	done, failed, progress := 0, 0, rate.Sometimes{Interval: time.Second}
	progress.Do(func() {}) // a quick run needs no progress
	var group errgroup.Group
	group.SetLimit(j.parallel)
	for i, s := range servers {
		group.Go(func() error {
			outcomes[i] = j.runOne(ctx, ops, s)
			if ctx.Err() != nil {
				return ctx.Err()
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			if outcomes[i].Error != "" {
				failed++
			}
			j.print(outcomes[i])
			if done < len(servers) {
				progress.Do(func() { j.ui.errOut.Printf("%d of %d done, %d failed...\n", done, len(servers), failed) })
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if j.all {
		j.ui.errOut.Printf("%d of %d done, %d failed.\n", done, len(servers), failed)
	}
	if *j.asJSON {
		if err := j.ui.out.JSON(outcomes); err != nil {
			return err
		}
	}
	if failed > 0 {
		return errReported
	}
	return nil
}

func (j *jobs) runOne(ctx context.Context, ops backend, s admin.Server) jobOutcome {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	before := s.Status
	o := jobOutcome{Name: s.Name, Outcome: "queued", Revision: before.Revision, Tools: before.Tools}
	var err error
	if j.noWait {
		err = ops.QueueJob(ctx, j.kind, s.Name)
	} else if s, err = ops.RunJob(ctx, j.kind, s.Name); err == nil {
		o.Outcome, o.Revision, o.Tools = "unchanged", s.Revision, s.Tools
		if o.Revision != before.Revision {
			o.Outcome = "changed"
		}
	}
	if failure, ok := errors.AsType[*events.Error](err); ok {
		o.Outcome, o.Error = "failed", failure.Message // its code is worded for calls
	} else if err != nil {
		o.Outcome, o.Error = "failed", err.Error()
	}
	return o
}

func (j *jobs) print(o jobOutcome) {
	switch {
	case *j.asJSON:
	case o.Error != "":
		cause, output, _ := strings.Cut(o.Error, "\n")
		j.ui.errOut.Printf("%s: %s %s: %s\n", o.Name, j.kind, display.Red.Of("failed"), cause)
		j.ui.errOut.Lines("  ", output)
	case j.noWait:
		j.ui.out.Printf("%s: %s queued\n", o.Name, j.kind)
	default:
		j.ui.out.Printf("%s: %sed; %s, revision %d (%s)\n", o.Name, j.kind, display.Count(o.Tools, "tool"), o.Revision, o.Outcome)
	}
}
