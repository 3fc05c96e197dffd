package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/httpapi/remote"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// heldCalls are the calls that await approval, as [client.Approvals] has them.
type heldCalls interface {
	List(ctx context.Context) ([]events.ApprovalRequest, error)
	Get(ctx context.Context, id string) (events.ApprovalRequest, error)
	Decide(ctx context.Context, id string, allow bool, reason string) (events.ApprovalRequest, error)
}

// withApprovals runs a command as --token's caller, or else as the holder of the fleet key.
func (conn connector) withApprovals(ctx context.Context, run func(heldCalls) error) error {
	if conn.overHTTP() {
		return conn.withAPI(ctx, func(api *remote.Client) error { return approvalFailure(run(api.Approvals())) })
	}
	return conn.withFleet(ctx, func(f *node.Fleet) error {
		admin := client.Caller{Token: conn.flags.token}
		if admin.Token == "" {
			reading, cancel := context.WithTimeout(ctx, storeTimeout)
			defer cancel()
			key, err := f.CheckedKey(reading)
			if err != nil {
				return fmt.Errorf("%w\nWithout the fleet key, give an admin's --token", err)
			}
			admin.Assertion = access.AssertOperator(key, conn.operator())
		}
		return conn.onClient(ctx, f, node.NoCatalogs, func(c *client.Client) error { return approvalFailure(run(c.Approvals(admin))) })
	})
}

// approvalFailure leaves out the codes that were named for other things.
func approvalFailure(err error) error {
	if failure, ok := errors.AsType[*events.Error](err); ok && (failure.Code == events.StaleSnapshot || failure.Code == events.UnknownTask) {
		return errors.New(failure.Message)
	}
	return taskFailure(err)
}

func approvalsCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals",
		Short: "List, allow and deny the calls that await a person",
		Long: `List the calls that a rule holds for approval, oldest first, with their exact arguments.
A character that would not show is written as its JSON escape, such as \u202e.

It needs the fleet key, or an admin's --token. For a changed catalog, see "toolberth approve".`,
		Example: `  toolberth approvals
  toolberth approvals allow k3tq7zpa2mxw4hd6rbnc5vyfje
  toolberth approvals deny k3tq7zpa2mxw4hd6rbnc5vyfje --reason "not on a Friday"`,
		Args: cobra.NoArgs,
	}
	cmd.PersistentFlags().StringVar(&conn.flags.token, "token", "", "act as this `token`'s caller")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.withApprovals(cmd.Context(), func(held heldCalls) error {
			all, err := held.List(cmd.Context())
			switch {
			case err != nil:
				return err
			case *asJSON:
				return printWholeApprovals(cmd.Context(), ui, held, all)
			case len(all) == 0:
				ui.errOut.Printf("No call awaits approval.\n")
				return nil
			}
			for _, a := range all {
				printApproval(ui, a)
				ui.out.Printf("\n")
			}
			ui.errOut.Printf("Decide with `toolberth approvals allow ID` or `toolberth approvals deny ID`.\n")
			return nil
		})
	}
	cmd.AddCommand(approvalShowCommand(ui, conn),
		decideCommand(ui, conn, "allow", "Let a held call run, once"),
		decideCommand(ui, conn, "deny", "Refuse a held call"))
	return cmd
}

func approvalShowCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show one held call, however large its arguments",
		Example: "  toolberth approvals show k3tq7zpa2mxw4hd6rbnc5vyfje",
		Args:    takes("ID"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withApprovals(cmd.Context(), func(held heldCalls) error {
			a, err := held.Get(cmd.Context(), args[0])
			if err != nil {
				return err
			} else if *asJSON {
				return ui.out.JSON(spelled(a))
			}
			printApproval(ui, a)
			return nil
		})
	}
	return cmd
}

func decideCommand(ui *console, conn connector, verb, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     verb + " ID",
		Short:   short,
		Long:    short + ". The first decision stands, and its maker can safely repeat it.",
		Example: "  toolberth approvals " + verb + ` k3tq7zpa2mxw4hd6rbnc5vyfje --reason "ticket 4711"`,
		Args:    takes("ID"),
	}
	asJSON := jsonFlag(cmd)
	reason := cmd.Flags().String("reason", "", "`text` for the audit stream, and for the caller")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return conn.withApprovals(cmd.Context(), func(held heldCalls) error {
			a, err := held.Decide(cmd.Context(), args[0], verb == "allow", *reason)
			if err != nil {
				return err
			} else if *asJSON {
				return ui.out.JSON(a)
			}
			ui.out.Printf("The call of %s on %s by %s is %s.\n", rawjson.SpellText(a.Tool), a.Server, rawjson.SpellText(cmp.Or(a.Person, a.Caller)), decided(a))
			return nil
		})
	}
	return cmd
}

func decided(a events.ApprovalRequest) string {
	if a.Decision != nil && a.Decision.Allowed {
		return "allowed"
	}
	return "denied"
}

// printWholeApprovals prints a list as JSON, with the arguments that it left out.
func printWholeApprovals(ctx context.Context, ui *console, held heldCalls, all []events.ApprovalRequest) (err error) {
	whole := []events.ApprovalRequest{}
	for _, a := range all {
		if a.Arguments == "" {
			a, err = held.Get(ctx, a.ID)
			if errors.Is(err, events.StaleSnapshot) {
				continue
			} else if err != nil {
				return err
			}
		}
		whole = append(whole, spelled(a))
	}
	return ui.out.JSON(whole)
}

func spelled(a events.ApprovalRequest) events.ApprovalRequest {
	a.Arguments, a.Extra = events.Raw(rawjson.Spell(string(a.Arguments))), events.Raw(rawjson.Spell(string(a.Extra)))
	return a
}

func printApproval(ui *console, a events.ApprovalRequest) {
	status := "expires in " + display.Span(time.Until(a.Expires))
	if d := a.Decision; d != nil {
		status = decided(a) + " by " + cmp.Or(d.Person, d.By)
	} else if a.Own {
		status += "; your own, for another admin to allow"
	}
	ui.out.Printf("%s  %s on %s\n", display.Bold.Of(a.ID), display.Bold.Of(rawjson.SpellText(a.Tool)), rawjson.SpellText(a.Server))
	ui.out.Printf("  by %s, %s; %s\n", rawjson.SpellText(cmp.Or(a.Person, a.Caller)), display.Ago(a.Created), rawjson.SpellText(status))
	if a.Reason != "" {
		ui.out.Printf("  rule: %s\n", rawjson.SpellText(a.Reason))
	}
	if a.Description != "" {
		ui.out.Printf("  tool: %s\n", display.Faint.Of(rawjson.SpellText(a.Description)))
	}
	if a.Arguments == "" {
		ui.out.Printf("  %s\n", display.Yellow.Of(fmt.Sprintf("`toolberth approvals show %s` has its arguments, of %d bytes", a.ID, a.ArgumentsBytes)))
		return
	}
	a = spelled(a)
	ui.out.Lines("  ", laidOut(string(a.Arguments)))
	if a.Extra != "" {
		ui.out.Lines("  ", "also sent: "+laidOut(string(a.Extra)))
	}
	if len(a.Headers) > 0 {
		ui.out.Printf("  with the caller's headers: %s\n", rawjson.SpellText(strings.Join(a.Headers, ", ")))
	}
}

// laidOut indents JSON that is small enough, since that can multiply its size by its depth.
func laidOut(text string) string {
	const largest = 128 << 10
	var b bytes.Buffer
	if len(text) > largest || json.Indent(&b, []byte(text), "", "  ") != nil {
		return text
	}
	return b.String()
}
