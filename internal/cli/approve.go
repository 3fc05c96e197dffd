package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/node"
)

// approval is one run of approve.
type approval struct {
	ui             *console
	caller, digest string
	yes, noWait    bool
}

func approveCommand(ui *console, conn connector) *cobra.Command {
	p := &approval{ui: ui}
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Release a change that is held for approval",
		Long: `Show a server's held change and release exactly that one: if the server changes again
meanwhile, nothing is approved. On a terminal it asks first.

A script that reviews with diff should pass the digest that diff showed.`,
		Example: `  toolberth approve github
  toolberth approve github --digest "$(jq -r .digest reviewed.json)"`,
		Args:              takes("NAME"),
		ValidArgsFunction: conn.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A script whose variable is empty must not approve whatever is held.
			if cmd.Flags().Changed("digest") && p.digest == "" {
				return usagef("--digest is empty")
			}
			return conn.writing().withBackend(cmd.Context(), node.NoCatalogs, func(b backend) error {
				s, err := conn.findServer(cmd.Context(), b, args[0], false)
				if err != nil {
					return err
				}
				return p.run(cmd.Context(), b, s)
			})
		},
	}
	cmd.Flags().StringVar(&p.digest, "digest", "", "approve only the change with this `digest`, without showing it")
	cmd.Flags().StringVar(&p.caller, "caller", "", "approve the change in the catalog of the caller of this `name`")
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&p.noWait, "no-wait", false, "return once the approval is stored, before it is published")
	return cmd
}

func (p *approval) run(ctx context.Context, b backend, s admin.Server) error {
	if p.digest == "" {
		if err := p.review(ctx, b, s); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if err := b.Approve(ctx, s.Name, p.caller, p.digest, !p.noWait); err != nil {
		return fmt.Errorf("approving: %w", err)
	}
	p.ui.out.Printf("%s: approved %s\n", s.Name, p.digest)
	return nil
}

// review shows the held change, and takes its digest if the person agrees.
func (p *approval) review(ctx context.Context, b backend, s admin.Server) error {
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	held, err := heldChange(reading, b, s, p.caller)
	if err != nil {
		return err
	}
	printComparison(p.ui, held)
	p.digest = held.Digest
	if p.yes || !term.IsTerminal(int(os.Stdin.Fd())) {
		return p.ui.out.Err() // what could not be shown is not approved
	}
	if !p.ui.confirm(ctx, "Approve this change?") {
		return errors.New("nothing was approved")
	}
	return nil
}
