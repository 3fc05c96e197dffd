package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/httpapi"
	"github.com/toolberth/toolberth/internal/httpapi/remote"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/seal"
)

func tokenCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke callers' tokens"}
	cmd.AddCommand(tokenCreateCommand(ui, conn), tokenListCommand(ui, conn), tokenRevokeCommand(ui, conn))
	return cmd
}

// tenantTokens are a tenant's tokens, as [admin.Tokens] has them.
type tenantTokens interface {
	Create(ctx context.Context, token access.Token) (_ access.Token, bearer string, err error)
	List(ctx context.Context, allTenants bool) ([]access.Token, error)
	Revoke(ctx context.Context, idOrCaller string) ([]access.Token, error)
}

func withTokens(ctx context.Context, conn connector, run func(context.Context, tenantTokens) error) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return run(ctx, api.Tokens()) })
	}
	return conn.withKey(ctx, func(ctx context.Context, f *node.Fleet, key *seal.Key) error {
		return run(ctx, admin.NewTokens(conn.operator(), f.Store, key, conn.log))
	})
}

func tokenCreateCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create CALLER",
		Short: "Make a token, and print it this once",
		Long: `Make a token for a caller of --tenant, and print it. Only its hash is kept.
Tokens with the same caller name share that caller's private instances and credentials.`,
		Example: `  toolberth token create alice
  toolberth token create ci --tenant acme --expires 30d --server github --tool 'get_*' --rate 10/s`,
		Args: takes("CALLER"),
	}
	flags := cmd.Flags()
	role := flags.String("role", string(access.Call), "what it may do: read, call, admin or owner")
	expires := flags.String("expires", "", "`when` it ends: a span such as 12h or 30d, a date, or an RFC 3339 time")
	servers := flags.StringArray("server", nil, "`glob` of the servers that it sees; repeat for more")
	tools := flags.StringArray("tool", nil, "`glob` of the tools that it sees, by their servers' own names for them; repeat for more")
	var set toolsetFlag
	set.add(cmd, "`name` of the tool set outside which it has nothing")
	rate := flags.String("rate", "", "`limit` on its calls, such as 10/s or 600/m")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		t := access.Token{Caller: args[0], Tenant: conn.tenant(), Role: access.Role(*role), Servers: *servers, Tools: *tools, Toolset: string(set)}
		if err := t.Check(); err != nil {
			return usagef("%w", err)
		}
		if flags.Changed("expires") {
			if t.Expires, err = parseMoment(*expires, +1); err != nil {
				return usagef("--expires: %w", err)
			} else if t.State(time.Now()) != access.Active {
				return usagef("--expires %s is not in the future", *expires)
			}
		}
		if flags.Changed("rate") {
			if err := t.Rate.UnmarshalText([]byte(*rate)); err != nil {
				return usagef("--rate: %w", err)
			}
		}
		return withTokens(cmd.Context(), conn.writing(), func(ctx context.Context, tokens tenantTokens) error {
			t, bearer, err := tokens.Create(ctx, t)
			if err != nil {
				return err
			}
			defer warnOfMissingToolset(ctx, ui, conn, t.Toolset)
			defer warnOfIdleGlobs(ctx, ui, conn, t) // the token is printed first, whatever happens
			if *asJSON {
				return ui.out.JSON(httpapi.Token{Token: t, State: access.Active, Bearer: bearer})
			}
			ui.errOut.Printf("Made token %s of tenant %q, with the role %s. It is shown only now.\n", t.Label(), t.Tenant, t.Role)
			ui.out.Raw(bearer + "\n")
			return nil
		})
	}
	return cmd
}

// parseMoment reads a time, a date, or a span from now in the direction of sign.
func parseMoment(text string, sign time.Duration) (time.Time, error) {
	if span, err := time.ParseDuration(text); err == nil && span >= 0 {
		return time.Now().Add(sign * span).UTC(), nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			return time.Now().UTC().AddDate(0, 0, int(sign)*int(days)), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil && !t.IsZero() {
			return t.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a span such as 12h or 30d, a date such as 2030-01-31, or an RFC 3339 time", text)
}

func tokenListCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tenant's tokens and sign-ins, the expired and revoked too", Args: takes()}
	everyTenant := cmd.Flags().Bool("all-tenants", false, "list every tenant's")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withTokens(cmd.Context(), conn, func(ctx context.Context, tokens tenantTokens) error {
			all, err := tokens.List(ctx, *everyTenant)
			if all == nil {
				return err
			}
			shown := httpapi.ShowTokens(all)
			switch {
			case *asJSON:
				return cmp.Or(ui.out.JSON(shown), err)
			case len(shown) == 0:
				ui.errOut.Printf("There are no tokens. Make one with `toolberth token create CALLER`.\n")
			default:
				ui.out.Table(tokenTable(shown))
			}
			return err
		})
	}
	return cmd
}

func tokenTable(tokens []httpapi.Token) *display.Table {
	table := display.NewTable("ID", "CALLER", "TENANT", "ROLE", "STATE", "EXPIRES", "RATE", "SERVERS", "TOOLS", "CLIENT", "TOOLSET")
	globs := func(list []string) string {
		if list == nil {
			return "*"
		}
		return cmp.Or(strings.Join(list, " "), "-")
	}
	for _, t := range tokens {
		state, expires := display.Faint.Of(t.State), "never"
		if t.State == access.Active {
			state.Style = display.Green
		}
		if !t.Expires.IsZero() {
			expires = t.Expires.Local().Format(time.RFC3339)
		}
		client := "-"
		if t.Grant != nil {
			client = t.Grant.Client
		}
		table.Add(t.ID, t.Shown(), t.Tenant, t.Role, state, expires, cmp.Or(t.Rate.String(), "-"), globs(t.Servers), globs(t.Tools), client, cmp.Or(t.Toolset, "-"))
	}
	return table
}

func tokenRevokeCommand(ui *console, conn connector) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID|CALLER",
		Short: "End a token, or all of a caller's, on every gateway and worker",
		Long:  "End a token of --tenant, given by its ID or in full, or all of a caller's tokens.\nIts open streams end with it.",
		Args:  takes("ID|CALLER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withTokens(cmd.Context(), conn.writing(), func(ctx context.Context, tokens tenantTokens) error {
				revoked, err := tokens.Revoke(ctx, args[0])
				for _, t := range revoked {
					if t.Revoked.IsZero() {
						ui.out.Printf("Revoked token %s.\n", t.Label())
					} else {
						ui.out.Printf("Token %s was already revoked.\n", t.Label())
					}
				}
				return err
			})
		},
	}
}
