package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/background/login"
	"github.com/toolberth/toolberth/internal/embedded"
)

func serviceInstallCommand(ui *console, launch launcher) *cobra.Command {
	return &cobra.Command{
		Use:   "install",
		Short: "Have it start now and at each login",
		Long: `Have toolberth start now and at each login, as a systemd user unit or a launchd agent.

The service keeps this shell's PATH, so that it finds npx and uvx. Run this again when
that changes, or when the toolberth program has moved.`,
		Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := login.Find()
			if err != nil {
				return err
			}
			serve, err := launch.serve()
			if err != nil {
				return err
			}
			service, err := loginService(serve, launch.flags.keyFile)
			if err != nil {
				return err
			}
			before, noneBefore := embedded.Holder(serve.Dir)
			if err := manager.Install(cmd.Context(), service); err != nil {
				return fmt.Errorf("installing the service: %w\nWithout it, toolberth still starts with the first client", err)
			}
			if now, err := embedded.Holder(serve.Dir); err == nil && noneBefore == nil && now.PID == before.PID {
				if !now.Background {
					ui.errOut.Printf("The `toolberth serve` that is running is left as it is. The service takes over after it.\n")
				} else if err := background.Stop(cmd.Context(), serve.Dir); err != nil {
					return err
				}
			}
			if err := background.Ensure(cmd.Context(), serve); err != nil {
				return fmt.Errorf("installed %s, but: %w", manager.File, err)
			}
			return printService(ui, serve.Dir, false)
		},
	}
}

// loginService describes the serve to a service manager, whose files are no place for a secret.
func loginService(serve background.Serve, keyFile string) (login.Service, error) {
	program, err := background.Program()
	if err != nil {
		return login.Service{}, err
	}
	command := append([]string{program}, serve.Args()...)
	if own, _ := embedded.ReadKey(serve.Dir); keyFile != "" {
		if keyFile, err = filepath.Abs(keyFile); err != nil {
			return login.Service{}, err
		}
		command = append(command, "--key-file", keyFile)
	} else if serve.Key != "" && serve.Key != own {
		return login.Service{}, errors.New("a service does not have this shell's TOOLBERTH_KEY: put the key in a file, and name that with --key-file")
	}
	// A relative folder would mean another one there.
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(folder string) bool { return !filepath.IsAbs(folder) })
	service := login.Service{Command: command}
	if len(folders) > 0 {
		service.Env = []string{"PATH=" + strings.Join(folders, string(filepath.ListSeparator))}
	}
	return service, nil
}

func serviceUninstallCommand(ui *console) *cobra.Command {
	return &cobra.Command{
		Use: "uninstall", Short: "Stop the service, and no longer start it at login", Args: takes(),
		RunE: func(cmd *cobra.Command, _ []string) error {
			manager, err := login.Find()
			if err != nil {
				return err
			}
			if !manager.Installed() {
				ui.out.Printf("The service is not installed.\n")
				return nil
			}
			if err := manager.Uninstall(cmd.Context()); err != nil {
				return fmt.Errorf("removing the service: %w", err)
			}
			ui.out.Printf("Removed %s. toolberth now starts with the first client that needs it.\n", manager.File)
			return nil
		},
	}
}
