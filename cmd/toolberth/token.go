package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/shell"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "token", Short: "Create, list and revoke callers' tokens"}
	cmd.AddCommand(a.tokenCreateCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
	return cmd
}

// shownToken is a token as --json prints it.
type shownToken struct {
	access.Token
	State  string `json:"state"`
	Bearer string `json:"token,omitempty"`
}

func (a *app) tokenCreateCommand() *cobra.Command {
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
	role := flags.String("role", string(access.Call), "what it may do: read, call or admin")
	expires := flags.String("expires", "", "`when` it ends: a span such as 12h or 30d, a date, or an RFC 3339 time")
	servers := flags.StringArray("server", nil, "`glob` of the servers that it sees; repeat for more")
	tools := flags.StringArray("tool", nil, "`glob` of the tools that it sees, by their servers' own names for them; repeat for more")
	rate := flags.String("rate", "", "`limit` on its calls, such as 10/s or 600/m")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		t := access.Token{Caller: args[0], Tenant: a.tenant, Role: access.Role(*role), Servers: *servers, Tools: *tools}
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
		return a.withKey(cmd.Context(), func(ctx context.Context, f *fleet, key *seal.Key) error {
			var bearer string
			if err := f.audited(ctx, audit.Record{Act: audit.TokenCreate}, func(r *audit.Record) (err error) {
				t, bearer, err = access.Create(ctx, f.store, key, t)
				r.Name = t.Label()
				return err
			}); err != nil {
				return err
			}
			if *asJSON {
				return a.out.JSON(shownToken{t, access.Active, bearer})
			}
			a.errOut.Printf("Made token %s of tenant %q, with the role %s. It is shown only now.\n", t.Label(), t.Tenant, t.Role)
			a.out.Raw(bearer + "\n")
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

func (a *app) tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the tenant's tokens, the expired and revoked too", Args: takes()}
	everyTenant := cmd.Flags().Bool("all-tenants", false, "list every tenant's")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tenant := a.tenant
		if *everyTenant {
			tenant = ""
		}
		return a.withKey(cmd.Context(), func(ctx context.Context, f *fleet, key *seal.Key) error {
			tokens, err := access.List(ctx, f.store, key, tenant)
			if tokens == nil {
				return err
			}
			shown := make([]shownToken, len(tokens))
			for i, t := range tokens {
				shown[i] = shownToken{Token: t, State: t.State(time.Now())}
			}
			switch {
			case *asJSON:
				return cmp.Or(a.out.JSON(shown), err)
			case len(shown) == 0:
				a.errOut.Printf("There are no tokens. Make one with `toolberth token create CALLER`.\n")
			default:
				a.out.Table(tokenTable(shown))
			}
			return err
		})
	}
	return cmd
}

func tokenTable(tokens []shownToken) *display.Table {
	table := display.NewTable("ID", "CALLER", "TENANT", "ROLE", "STATE", "EXPIRES", "RATE", "SERVERS", "TOOLS")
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
		table.Add(t.ID, t.Caller, t.Tenant, t.Role, state, expires, cmp.Or(t.Rate.String(), "-"), globs(t.Servers), globs(t.Tools))
	}
	return table
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke ID|CALLER",
		Short: "End a token, or all of a caller's, on every gateway and worker",
		Long:  "End a token of --tenant, given by its ID or in full, or all of a caller's tokens.\nIts open streams end with it.",
		Args:  takes("ID|CALLER"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withKey(cmd.Context(), func(ctx context.Context, f *fleet, key *seal.Key) error {
				return a.revoke(ctx, f, key, access.IDOf(args[0]))
			})
		},
	}
}

func (a *app) revoke(ctx context.Context, f *fleet, key *seal.Key, name string) error {
	// A value that cannot be read is no working token, so it must not get in the way.
	all, err := access.List(ctx, f.store, key, "")
	if all == nil {
		return err
	}
	tokens := slices.DeleteFunc(slices.Clone(all), func(t access.Token) bool { return t.Tenant != a.tenant || t.Caller != name })
	if i := slices.IndexFunc(all, func(t access.Token) bool { return t.ID == name }); i >= 0 && all[i].Tenant != a.tenant {
		return fmt.Errorf("token %s belongs to another tenant: add --tenant %s", name, shell.Quote(all[i].Tenant))
	} else if i >= 0 {
		tokens = all[i : i+1]
	}
	if len(tokens) == 0 {
		// The argument is not quoted: it may be most of a token.
		return fmt.Errorf("tenant %q has no token with that ID or caller; `toolberth token list` shows them", a.tenant)
	}
	for _, t := range tokens {
		if !t.Revoked.IsZero() {
			a.out.Printf("Token %s was already revoked.\n", t.Label())
			continue
		}
		if err := f.audited(ctx, audit.Record{Act: audit.TokenRevoke, Name: t.Label()}, func(*audit.Record) error {
			_, err := access.Revoke(ctx, f.store, key, a.tenant, t.ID)
			return err
		}); err != nil {
			return err
		}
		a.out.Printf("Revoked token %s.\n", t.Label())
	}
	return nil
}
