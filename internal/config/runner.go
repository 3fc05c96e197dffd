package config

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/toolberth/toolberth/internal/config/command"
	"github.com/toolberth/toolberth/internal/wake"
)

const (
	commandsAtOnce = 32
	commandTimeout = 15 * time.Second
	// A command that runs again waits firstPause after its last run, and each time twice as long.
	firstPause = time.Second
	// The longest pause after a run that failed, and after one whose output is refused.
	maxFailedPause, maxRefusedPause = 30 * time.Second, 5 * time.Minute
	// keepUnused is how long the output of a command that no entry names is kept, since its
	// file may be only half saved.
	keepUnused = 10 * time.Minute
)

// Command is one whose output an entry needs. Reading a file runs none: a [Runner] does.
type Command = command.Command

// Output is what came of a [Command].
type Output = command.Output

// Runner runs entries' commands, each once however many entries name it, and keeps their
// outputs for [Options.Outputs]. It is safe for concurrent use.
type Runner struct {
	log     *slog.Logger
	limit   time.Duration
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	places  chan struct{}
	changed wake.Signal

	mu       sync.Mutex
	commands map[Command]*commandState
}

type commandState struct {
	// output is the last that succeeded, or else the last failure. It is zero before the first run's end.
	output  Output
	running bool
	// failed is about the last run, and pause the least time from its end to the next.
	failed        bool
	pause         time.Duration
	ended, needed time.Time
}

// NewRunner returns a runner that has run nothing. Its owner must call Close.
func NewRunner(log *slog.Logger) *Runner {
	ctx, cancel := context.WithCancel(context.Background())
	return &Runner{
		log: log, limit: commandTimeout, ctx: ctx, cancel: cancel, commands: map[Command]*commandState{},
		places: make(chan struct{}, commandsAtOnce), changed: wake.NewSignal(),
	}
}

// Close ends the commands that are running.
func (r *Runner) Close() {
	r.cancel()
	r.running.Wait()
}

// Changed receives when [Runner.Outputs] has something new.
func (r *Runner) Changed() <-chan struct{} { return r.changed }

// Outputs returns what has come of the commands so far.
func (r *Runner) Outputs() map[Command]Output {
	r.mu.Lock()
	defer r.mu.Unlock()
	outputs := map[Command]Output{}
	for c, s := range r.commands {
		switch {
		case !s.running && time.Since(s.needed) > keepUnused:
			delete(r.commands, c)
		case !s.ended.IsZero():
			outputs[c] = s.output
		}
	}
	return outputs
}

// Run starts those of a server's commands that have never run, or that failed and have
// had their pause. It keeps the outputs of the others.
func (r *Runner) Run(server *Server) {
	r.start(server, func(s *commandState) bool { return s.failed && time.Since(s.ended) >= s.pause })
}

// Refused starts all of a server's commands that have had their pause.
func (r *Runner) Refused(server *Server) {
	r.start(server, func(s *commandState) bool { return time.Since(s.ended) >= s.pause })
}

// Renew starts all of a server's commands at once.
func (r *Runner) Renew(server *Server) {
	r.start(server, func(*commandState) bool { return true })
}

func (r *Runner) start(server *Server, due func(*commandState) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range server.Commands {
		s := r.commands[c]
		if s == nil {
			s = new(commandState)
			r.commands[c] = s
		}
		s.needed = time.Now()
		if s.running || !s.ended.IsZero() && !due(s) {
			continue
		}
		s.running = true
		name := server.Spec.Name
		r.running.Go(func() {
			select {
			case r.places <- struct{}{}:
				defer func() { <-r.places }()
			case <-r.ctx.Done():
				return
			}
			if output := c.Run(r.ctx, r.limit); r.ctx.Err() == nil {
				r.finish(name, s, output)
			}
		})
	}
}

func (r *Runner) finish(server string, s *commandState, output Output) {
	r.mu.Lock()
	defer r.mu.Unlock()
	failed, longest := output.Failure != "", maxRefusedPause
	if failed {
		longest = maxFailedPause
	}
	// An output that served for a while, or a command that works again, starts the backoff over.
	if time.Since(s.ended) > s.pause+time.Minute || s.failed && !failed {
		s.pause = 0
	}
	if failed && s.output.Text != "" {
		if !s.failed {
			r.log.Warn("a server's command failed; its last output stays in use", "server", server, "reason", output.Failure)
		}
		output = s.output
	}
	s.running, s.failed, s.ended, s.pause = false, failed, time.Now(), min(max(2*s.pause, firstPause), longest)
	if output != s.output {
		s.output = output
		r.changed.Raise()
	}
}

// Await runs the commands of the servers that read returns, and reads again as they end.
// It returns once no server waits for one, or with ctx's error.
func (r *Runner) Await(ctx context.Context, read func(map[Command]Output) []Server) error {
	for {
		servers, waiting := read(r.Outputs()), false
		for i := range servers {
			if servers[i].Spec.Waiting {
				r.Run(&servers[i])
				waiting = true
			}
		}
		if !waiting {
			return nil
		}
		select {
		case <-r.changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
