package reload

import (
	"context"
	"slices"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
)

// firstWait is how long a start waits for the entries' commands. The servers of slower
// ones are registered when they end.
const firstWait = time.Second

// Start is the first [Files.Register], which also runs the entries' commands. Unless it
// fails, [Files.Follow] must follow, to end them.
func (f *Files) Start(ctx context.Context, c *client.Client, toolsets admin.Toolsets) error {
	f.toolsets = &toolsets
	f.forCommands(f.commands.Run)
	err := f.Register(ctx, c)
	if err == nil && slices.ContainsFunc(f.servers(), func(s config.Server) bool { return s.Spec.Waiting }) {
		brief, cancel := context.WithTimeout(ctx, firstWait)
		defer cancel()
		_ = f.commands.Await(brief, func(map[config.Command]config.Output) []config.Server {
			f.reread()
			return f.servers()
		})
		err = f.Register(ctx, c)
	}
	if err != nil {
		f.commands.Close()
	}
	return err
}

func (f *Files) servers() (servers []config.Server) {
	for _, file := range f.files {
		servers = append(servers, file.Servers...)
	}
	return servers
}

// forCommands calls do with each server that has commands.
func (f *Files) forCommands(do func(*config.Server)) {
	for _, file := range f.files {
		for i := range file.Servers {
			if len(file.Servers[i].Commands) > 0 {
				do(&file.Servers[i])
			}
		}
	}
}

// runDueCommands starts the commands that are new, that failed, or whose output a server refuses.
func (f *Files) runDueCommands(c *client.Client) {
	f.forCommands(func(s *config.Server) {
		if refused(c, s.Spec.Name) {
			f.commands.Refused(s)
		} else {
			f.commands.Run(s)
		}
	})
}

func refused(c *client.Client, name string) bool {
	server, ok := c.Snapshot().Server(name)
	if !ok {
		return false
	}
	r := server.Record()
	return r.State == events.NeedsAuth ||
		r.Replicas != nil && slices.ContainsFunc(r.Replicas.Others, func(other events.Replica) bool { return other.State == events.NeedsAuth })
}
