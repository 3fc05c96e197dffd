package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/toolberth/toolberth/client"
)

// approval is one run of approve.
type approval struct {
	*app
	caller, digest string
	yes, noWait    bool
}

func (a *app) approveCommand() *cobra.Command {
	p := &approval{app: a}
	cmd := &cobra.Command{
		Use:   "approve NAME",
		Short: "Release a change that is held for approval",
		Long: `Show a server's held change and release exactly that one: if the server changes again
meanwhile, nothing is approved. On a terminal it asks first.

A script that reviews with diff should pass the digest that diff showed.`,
		Example: `  toolberth approve github
  toolberth approve github --digest "$(jq -r .digest reviewed.json)"`,
		Args:              takes("NAME"),
		ValidArgsFunction: a.completeServer,
		RunE: func(cmd *cobra.Command, args []string) error {
			// A script whose variable is empty must not approve whatever is held.
			if cmd.Flags().Changed("digest") && p.digest == "" {
				return usagef("--digest is empty")
			}
			return a.withClient(cmd.Context(), noCatalogs, func(c *client.Client) error { return p.run(cmd.Context(), c, args[0]) })
		},
	}
	cmd.Flags().StringVar(&p.digest, "digest", "", "approve only the change with this `digest`, without showing it")
	cmd.Flags().StringVar(&p.caller, "caller", "", "approve the change in the catalog of the caller of this `name`")
	cmd.Flags().BoolVarP(&p.yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&p.noWait, "no-wait", false, "return once the approval is stored, before it is published")
	return cmd
}

func (p *approval) run(ctx context.Context, c *client.Client, name string) error {
	s, err := p.server(c, name)
	if err != nil {
		return err
	}
	if p.digest == "" {
		if err := p.review(ctx, c, s); err != nil {
			return err
		}
	}
	if err := p.approve(ctx, c, s); err != nil {
		return err
	}
	p.out.Printf("%s: approved %s\n", name, p.digest)
	return nil
}

// review shows the held change, and takes its digest if the person agrees.
func (p *approval) review(ctx context.Context, c *client.Client, s *client.Server) error {
	reading, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	held, err := heldChange(reading, c, s, p.caller)
	if err != nil {
		return err
	}
	p.printComparison(held)
	if p.digest = held.Digest; p.yes || !term.IsTerminal(int(os.Stdin.Fd())) {
		return p.out.Err() // what could not be shown is not approved
	}
	p.errOut.Printf("Approve this change? [y/N] ")
	line, err := readStdin(ctx, func(r *bufio.Reader) ([]byte, error) { return r.ReadBytes('\n') })
	if answer := strings.ToLower(strings.TrimSpace(string(line))); err != nil || answer != "y" && answer != "yes" {
		return errors.New("nothing was approved")
	}
	return nil
}

var errStored = errors.New("the approval is stored")

func (p *approval) approve(ctx context.Context, c *client.Client, s *client.Server) error {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if p.noWait {
		watching.Go(func() {
			for change := range c.Watch(ctx) {
				if change.Name == s.Name() && change.Server != nil && change.Server.Record().Approved[p.caller].Digest == p.digest {
					stop(errStored)
				}
			}
		})
	}
	if err := c.Approve(ctx, s.Name(), p.caller, p.digest); err != nil && !errors.Is(context.Cause(ctx), errStored) {
		return fmt.Errorf("approving: %w", err)
	}
	return nil
}
