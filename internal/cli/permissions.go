package cli

import (
	"cmp"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/store"
)

func permissionsCommand(ui *console, flags *globalFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "permissions agent|ops|worker",
		Short: "Print the NATS permissions for a kind of user",
		Long: `Print the permissions entry of a user in a NATS server's config.

  agent   watches, calls and refreshes the servers of --tenant
  ops     runs a gateway, and any command but worker and serve, for every tenant
  worker  runs worker or serve

Each user must connect with the inbox prefix that its set names, which --inbox-prefix
chooses. Users with the same prefix can read each other's answers.

Whoever may use JetStream can aim its answers at any key of the store. An agent that
is not trusted that far should get --api-only, or a token for the gateway.`,
		Example: `  toolberth permissions agent --tenant acme
  toolberth permissions agent --tenant acme --inbox-prefix _INBOX_toolberth.alice --json`,
		Args:      takes("agent|ops|worker"),
		ValidArgs: []cobra.Completion{"agent", "ops", "worker"},
	}
	apiOnly := cmd.Flags().Bool("api-only", false, "for an agent: allow only the request API, and nothing of JetStream")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		b, err := store.New(new(nats.Conn), flags.namespace) // only its names are needed
		if err != nil {
			return err
		}
		kind, root := args[0], access.InboxRoot(b)
		inbox := cmp.Or(flags.nats.InboxPrefix, root+"."+kind)
		var set access.Permissions
		switch kind {
		case "agent":
			inbox = cmp.Or(flags.nats.InboxPrefix, inbox+"."+events.Token(flags.tenant))
			set = access.AgentPermissions(b, flags.tenant, inbox)
			if *apiOnly {
				set = access.APIPermissions(b, flags.tenant, inbox)
			}
		case "ops":
			set = access.OpsPermissions(b, inbox)
		case "worker":
			set = access.WorkerPermissions(b, inbox)
		default:
			return usagef("there is no kind of user %q: use agent, ops or worker", kind)
		}
		set = set.InDomain(flags.domain)
		if *apiOnly && kind != "agent" {
			return usagef("--api-only is for agents")
		}
		if inbox == root || inbox == "_INBOX" {
			return usagef("the inbox prefix %s covers other users' inboxes: add a name, as in %s.alice", inbox, inbox)
		}
		if !strings.HasPrefix(inbox, root+".") && !strings.HasPrefix(inbox, "_INBOX.") {
			ui.errOut.Printf("Workers must be allowed to publish to %s.> as well; their printed set covers %s.> and _INBOX.> only.\n", inbox, root)
		}
		if *asJSON {
			return ui.out.JSON(set)
		}
		ui.out.Printf("# Connect with the inbox prefix %s (--inbox-prefix, or nats.CustomInboxPrefix).\n", inbox)
		ui.out.Raw(set.Config())
		return nil
	}
	return cmd
}
