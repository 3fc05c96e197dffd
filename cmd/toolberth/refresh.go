package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
)

func (a *app) refreshCommand() *cobra.Command {
	return a.jobCommand(events.Refresh, (*client.Client).Refresh, &cobra.Command{
		Use:   "refresh (NAME | --all)",
		Short: "Have servers listed again",
		Long: `Have a server listed again, and wait for its catalog. If the listing fails, the last
catalog stays on offer, marked stale, and the exit status is 1.`,
		Example: `  toolberth refresh github
  toolberth refresh --all --parallel 4`,
	})
}

func (a *app) reconnectCommand() *cobra.Command {
	return a.jobCommand(events.Reconnect, (*client.Client).Reconnect, &cobra.Command{
		Use:   "reconnect (NAME | --all)",
		Short: "Replace a server's connection",
		Long: `Replace a server's connection now, whatever its backoff, and wait until the new one
has listed. A stdio server is restarted, and loses what it held in memory.`,
		Example: "  toolberth reconnect github",
	})
}

// jobs is one run of refresh or reconnect.
type jobs struct {
	*app
	kind        events.JobKind
	work        func(*client.Client, context.Context, string) (*client.Server, error)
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

func (a *app) jobCommand(kind events.JobKind, work func(*client.Client, context.Context, string) (*client.Server, error), cmd *cobra.Command) *cobra.Command {
	j := &jobs{app: a, kind: kind, work: work, asJSON: jsonFlag(cmd)}
	cmd.Flags().BoolVar(&j.all, "all", false, "every server of the tenant that is neither disabled nor invalid")
	cmd.Flags().BoolVar(&j.noWait, "no-wait", false, "return once the job is stored")
	cmd.Flags().IntVar(&j.parallel, "parallel", 16, "`number` of servers at once, with --all")
	cmd.Flags().DurationVar(&j.timeout, "timeout", 2*time.Minute, "how long to wait for each server")
	cmd.Args, cmd.ValidArgsFunction = takes("[NAME]"), a.completeServer
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if j.all == (len(names) == 1) {
			return usagef("give either a server's name or --all")
		} else if j.parallel < 1 || j.timeout <= 0 {
			return usagef("--parallel and --timeout must be more than 0")
		}
		return a.withClient(cmd.Context(), noCatalogs, func(c *client.Client) error {
			servers, err := j.servers(c, names)
			if err != nil {
				return err
			}
			return j.run(cmd.Context(), c, servers)
		})
	}
	return cmd
}

func (j *jobs) servers(c *client.Client, names []string) (servers []*client.Server, err error) {
	if !j.all {
		s, err := j.server(c, names[0])
		if err == nil && !s.Record().Runs() {
			err = fmt.Errorf("server %q has no connection: %s", s.Name(), whyNotListed(s.Status()))
		}
		return []*client.Server{s}, err
	}
	for s := range c.Snapshot().Servers() {
		if s.Record().Runs() {
			servers = append(servers, s)
		} else {
			j.errOut.Printf("Skipping %s, which is %s.\n", s.Name(), s.Status().State)
		}
	}
	return servers, nil
}

func (j *jobs) run(ctx context.Context, c *client.Client, servers []*client.Server) error {
	outcomes := make([]jobOutcome, len(servers))
	var mu sync.Mutex
	done, failed, progress := 0, 0, rate.Sometimes{Interval: time.Second}
	progress.Do(func() {}) // a quick run needs no progress
	var group errgroup.Group
	group.SetLimit(j.parallel)
	for i, s := range servers {
		group.Go(func() error {
			if outcomes[i] = j.runOne(ctx, c, s); ctx.Err() != nil {
				return ctx.Err()
			}
			mu.Lock()
			defer mu.Unlock()
			if done++; outcomes[i].Error != "" {
				failed++
			}
			j.print(outcomes[i])
			if done < len(servers) {
				progress.Do(func() { j.errOut.Printf("%d of %d done, %d failed...\n", done, len(servers), failed) })
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if j.all {
		j.errOut.Printf("%d of %d done, %d failed.\n", done, len(servers), failed)
	}
	if *j.asJSON {
		if err := j.out.JSON(outcomes); err != nil {
			return err
		}
	}
	if failed > 0 {
		return errReported
	}
	return nil
}

func (j *jobs) runOne(ctx context.Context, c *client.Client, s *client.Server) jobOutcome {
	ctx, cancel := context.WithTimeout(ctx, j.timeout)
	defer cancel()
	before := s.Status()
	o := jobOutcome{Name: s.Name(), Outcome: "queued", Revision: before.Revision, Tools: before.Tools}
	var err error
	if j.noWait {
		err = c.Queue(ctx, j.kind, s.Name())
	} else if s, err = j.work(c, ctx, s.Name()); err == nil {
		o.Outcome, o.Revision, o.Tools = "unchanged", s.Status().Revision, s.Status().Tools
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
		j.errOut.Printf("%s: %s %s: %s\n", o.Name, j.kind, display.Red.Of("failed"), o.Error)
	case j.noWait:
		j.out.Printf("%s: %s queued\n", o.Name, j.kind)
	default:
		j.out.Printf("%s: %sed; %s, revision %d (%s)\n", o.Name, j.kind, display.Count(o.Tools, "tool"), o.Revision, o.Outcome)
	}
}
