package cli

import (
	"cmp"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/local"
	"github.com/toolberth/toolberth/internal/node"
)

// isAgentName uses no pattern: compiled, one over all letters takes 3 MiB in each of a laptop's processes.
func isAgentName(name string) bool {
	return utf8.RuneCountInString(name) <= 64 && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && !strings.ContainsRune(" ._@-", r)
	})
}

func stdioCommand(launch launcher) *cobra.Command {
	var (
		worker   workerFlags
		limits   gatewayFlags
		endpoint gateway.Endpoint
		inFlight sizeFlag
		meaning  embeddingsFlags
		set      toolsetFlag
	)
	cmd := &cobra.Command{
		Use:   "stdio",
		Short: "Serve MCP on standard input and output, for desktop clients",
		Long: `Serve one MCP client on standard input and output.

It joins the data folder's serve, which it starts in the background if none is
running, or else the fleet at --nats. With --config it runs those servers by itself
instead, on a temporary store and with no listener. Any number may be open at once.`,
		Example: `  toolberth stdio
  toolberth stdio --config mcp.json --mode search
  toolberth stdio --server github
  toolberth stdio --toolset review --name reviewer`,
		Args: takes(),
	}
	cmd.Flags().SortFlags = false
	worker.add(cmd, true)
	servers := cmd.Flags().StringArray("server", nil, "serve only the server of this `name`, with its names untouched; repeat for several, under merged names")
	set.add(cmd, "serve only what the tool set of this `name` has")
	cmd.Flags().StringVar(&endpoint.Agent, "name", "", "the client's `name` in the audit stream; its caller stays local")
	mode := cmd.Flags().String("mode", "", "with `search`, offer tools that search, describe and call in place of all the others")
	listWait := cmd.Flags().Duration("list-wait", node.DefaultListWait, "how long the first list waits for servers that are still starting")
	project := cmd.Flags().String("project", ".", "the project's `folder`, for servers with sharing: project or inheritCwd")
	noRoots := cmd.Flags().Bool("no-roots", false, "offer no roots to the servers that are started for this client")
	limits.add(cmd, false)
	meaning.add(cmd)
	inFlight.addInFlight(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		alone := len(worker.configs) > 0
		endpoint.Search = *mode == "search"
		switch {
		case *mode != "" && !endpoint.Search:
			return usagef("--mode must be search, or left out")
		case alone && cmd.Flags().Changed("nats"):
			return usagef("--config runs servers apart from any fleet; to add them to the one at --nats, use `toolberth apply`")
		case !isAgentName(endpoint.Agent):
			return usagef("--name can have up to 64 letters, digits, spaces and the signs . _ - @")
		case *listWait < 0:
			return usagef("--list-wait cannot be negative")
		}
		gatewayOptions, err := limits.options()
		if err != nil {
			return err
		}
		o := node.StdioOptions{Version: launch.version, Gateway: *gatewayOptions, Endpoint: endpoint, Toolset: string(set), In: os.Stdin, Out: os.Stdout}
		// A working folder that is gone matters only to the servers that would run there.
		folder, err := local.Folder(cmp.Or(*project, "."))
		if err != nil && cmd.Flags().Changed("project") {
			return usagef("--project: %v", err)
		}
		o.Local = local.Options{Folder: folder, NoRoots: *noRoots, Env: environ.Shared(os.Environ()), PID: os.Getpid()}
		o.MaxInFlight = int64(inFlight)
		if o.Embeddings, err = meaning.endpoint(); err != nil {
			return err
		}
		o.MayBridge = o.Embeddings == nil && !slices.ContainsFunc([]string{"page-size", "name-length", "max-body", "max-in-flight"}, cmd.Flags().Changed)
		if cmd.Flags().Changed("list-wait") {
			o.ListWait = listWait
		}
		// An empty name stands for all, as when a script's variable is not set.
		names := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(*servers))), func(name string) bool { return name == "" })
		if len(names) == 1 {
			o.Endpoint.Server = names[0]
		} else {
			o.Servers = names
		}
		if alone {
			launch.flags.forgetFleet()
			if o.Worker, err = worker.options(); err != nil {
				return err
			}
		}
		if o.Fleet, err = launch.flags.fleetOptions(launch.log); err != nil {
			return err
		}
		// Otherwise a client that has gone would end the process before it has tidied up.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		return node.RunStdio(cmd.Context(), launch.abort, o)
	}
	return cmd
}
