package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/background"
	"github.com/toolberth/toolberth/internal/background/login"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/embedded"
)

// serviceStatus is what `service status --json` prints.
type serviceStatus struct {
	Running bool `json:"running"`
	// Background is false for a serve that was run by hand.
	Background bool      `json:"background"`
	PID        int       `json:"pid,omitempty"`
	Since      time.Time `json:"since,omitzero"`
	URL        string    `json:"url,omitempty"`
	// Installed says whether File starts this data folder's serve at login.
	Installed    bool   `json:"installed"`
	File         string `json:"file,omitempty"`
	Data         string `json:"data"`
	Servers      string `json:"servers"`
	ServersError string `json:"serversError,omitempty"`
	Log          string `json:"log"`
	// Failure is why the last one ended, if it failed.
	Failure string `json:"failure,omitempty"`
}

func serviceStatusCommand(ui *console, launch launcher) *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show whether it is running, and whether it starts at login", Args: takes()}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		serve, err := launch.serve()
		if err != nil {
			return err
		}
		return printService(ui, serve.Dir, *asJSON)
	}
	return cmd
}

func readService(dir string) (serviceStatus, error) {
	s := serviceStatus{Data: dir, Servers: background.ServersFile(dir), Log: background.LogFile(dir)}
	switch p, err := embedded.Holder(dir); {
	case err == nil:
		s.Running, s.Background, s.PID, s.Since, s.URL = true, p.Background, p.PID, p.Started, p.HTTP
	case errors.Is(err, embedded.ErrNotRunning):
		s.Failure = background.LastFailure(dir)
	default:
		return s, fmt.Errorf("looking for toolberth in %s: %w", dir, err)
	}
	if manager, err := login.Find(); err == nil && manager.Installed() {
		s.Installed, s.File = manager.HasArgument(dir), manager.File
	}
	if _, err := config.Load(s.Servers, config.Options{}); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.ServersError = err.Error()
	}
	return s, nil
}

func printService(ui *console, dir string, asJSON bool) error {
	s, err := readService(dir)
	if err != nil {
		return err
	} else if asJSON {
		return ui.out.JSON(s)
	}
	since, log := s.Since.Local().Format(time.DateTime), s.Log
	switch {
	case !s.Running:
		ui.out.Printf("toolberth is not running. It starts with the first client, or with `toolberth service start`.\n")
	case s.Background:
		ui.out.Printf("toolberth is running in the background: process %d, since %s.\n", s.PID, since)
	default:
		ui.out.Printf("toolberth is running as `toolberth serve`: process %d, since %s.\n", s.PID, since)
		log = ""
	}
	atLogin := "not installed; see `toolberth service install`"
	if s.Installed {
		atLogin = "installed, as " + s.File
	} else if s.File != "" {
		atLogin = s.File + " is for another data folder"
	}
	ui.printFacts([][2]string{
		{"failed", s.Failure}, {"at login", atLogin}, {"dashboard", s.URL}, {"servers", s.Servers}, {"problem", s.ServersError}, {"log", log},
	})
	return nil
}
