package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/seal"
)

func (a *app) credentialCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "credential", Short: "Give a caller a secret of its own for a server"}
	cmd.AddCommand(a.credentialSetCommand(), a.credentialRemoveCommand())
	return cmd
}

// callerFlag adds --caller to a command, and has its value checked if it is given.
func callerFlag(cmd *cobra.Command, usage string) *string {
	caller := cmd.Flags().String("caller", "", usage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := events.CheckName(*caller); err != nil && cmd.Flags().Changed("caller") {
			return usagef("--caller: %w", err)
		}
		return nil
	}
	return caller
}

func (a *app) credentialSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME --caller CALLER",
		Short: "Store a caller's own headers or variables, in place of any earlier ones",
		Long: `Store headers (for an HTTP server) or variables (for a stdio one) that are laid over
the registered ones in a caller's private instance. The server needs sharing: caller.

No value goes on the command line. KEY=env:VARIABLE takes it from a variable. A bare KEY
takes it from standard input: all of it for one key, or a line for each of several.`,
		Example: `  echo "Bearer $ALICE_TOKEN" | toolberth credential set github --caller alice --header Authorization
  toolberth credential set notion --caller bob --env NOTION_TOKEN=env:BOB_NOTION`,
		Args:              takes("NAME"),
		ValidArgsFunction: a.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the caller, as in its tokens")
	headers := cmd.Flags().StringArray("header", nil, "`KEY[=env:VARIABLE]` of a header; repeat for more")
	env := cmd.Flags().StringArray("env", nil, "`KEY[=env:VARIABLE]` of a variable; repeat for more")
	_ = cmd.MarkFlagRequired("caller") // fails only for a flag that does not exist
	cmd.MarkFlagsOneRequired("header", "env")
	cmd.MarkFlagsMutuallyExclusive("header", "env")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		credential := registry.Credential{Format: events.Format}
		if len(*headers) > 0 {
			credential.Headers, err = a.secretValues("--header", *headers, "\x00\r\n")
		} else {
			credential.Env, err = a.secretValues("--env", *env, "\x00")
		}
		if err != nil {
			return err
		}
		return a.withKey(cmd.Context(), func(ctx context.Context, f *fleet, key *seal.Key) error {
			return a.setCredential(ctx, f, key, args[0], *caller, credential)
		})
	}
	return cmd
}

func (a *app) setCredential(ctx context.Context, f *fleet, key *seal.Key, name, caller string, credential registry.Credential) error {
	r, endpoint, err := f.registered(ctx, key, name, caller)
	switch {
	case err != nil:
		return err
	case endpoint.Command != "" && credential.Headers != nil:
		return fmt.Errorf("%q is a stdio server, which gets no headers: use --env", name)
	case endpoint.Command == "" && credential.Env != nil:
		return fmt.Errorf("%q is an HTTP server, which gets no variables: use --header", name)
	}
	plain, err := json.Marshal(credential)
	if err != nil {
		return err
	}
	if err := f.audited(ctx, audit.Record{Act: audit.CredentialSet, Server: name, Name: caller}, func(*audit.Record) error {
		if err := registry.CallerCredential(f.store, key, r, caller).Write(ctx, plain); err != nil {
			return err
		}
		return registry.MarkCaller(ctx, f.store, r, caller, true)
	}); err != nil {
		return fmt.Errorf("storing the credential: %w", err)
	}
	a.out.Printf("Stored the credential of %s for %s. Its next call starts an instance with it.\n", caller, name)
	return nil
}

func (a *app) credentialRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "remove NAME --caller CALLER",
		Short:             "Drop a caller's own credential and login, so that it uses the registered ones",
		Args:              takes("NAME"),
		ValidArgsFunction: a.completeServer,
	}
	caller := callerFlag(cmd, "`name` of the caller")
	_ = cmd.MarkFlagRequired("caller") // fails only for a flag that does not exist
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return a.withKey(cmd.Context(), func(ctx context.Context, f *fleet, key *seal.Key) error {
			r, endpoint, err := f.registered(ctx, key, args[0], "")
			if err != nil {
				return err
			} else if r.Callers[*caller] == "" {
				return fmt.Errorf("caller %q has no credential of its own for %q", *caller, r.Name)
			}
			if err := f.audited(ctx, audit.Record{Act: audit.CredentialRemove, Server: r.Name, Name: *caller}, func(*audit.Record) error {
				// The mark goes last, so that after a failure the command can be run again.
				if err := errors.Join(
					registry.CallerCredential(f.store, key, r, *caller).Write(ctx, nil),
					registry.Grant(f.store, key, r, *caller, endpoint.URL).Write(ctx, nil),
				); err != nil {
					return err
				}
				return registry.MarkCaller(ctx, f.store, r, *caller, false)
			}); err != nil {
				return fmt.Errorf("dropping the credential: %w", err)
			}
			a.out.Printf("Dropped the credential of %s for %s.\n", *caller, r.Name)
			return nil
		})
	}
	return cmd
}
