// Package login has the system start a command when the user logs in: as a systemd user
// unit on Linux, and as a launchd agent on macOS.
package login

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

const commandTimeout = time.Minute

// ErrUnsupported means that this system has no service manager that toolberth knows.
var ErrUnsupported = errors.New("toolberth can start at login only on Linux and macOS; here it starts by itself with the first client, or with `toolberth service start`")

// Service is what is to run.
type Service struct {
	// Command is a program's absolute path, and its arguments.
	Command []string
	// Env has variables as NAME=value.
	Env []string
}

// Manager is a system's keeper of the user's services.
type Manager struct {
	// File describes toolberth's service, once that is installed.
	File string

	text func(Service) string
	// argument returns one of the command's as the file has it.
	argument func(string) string
	// These are commands. Install runs unload, which may fail, and then load.
	unload, load, disable, forget [][]string
	start                         []string
}

// Find returns this user's manager.
func Find() (Manager, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Manager{}, err
	}
	return managerOf(runtime.GOOS, home, os.Getenv("XDG_CONFIG_HOME"), os.Getuid())
}

func managerOf(system, home, configHome string, uid int) (Manager, error) {
	switch system {
	case "linux":
		if !filepath.IsAbs(configHome) {
			configHome = filepath.Join(home, ".config")
		}
		return systemd(configHome), nil
	case "darwin":
		return launchd(home, uid), nil
	}
	return Manager{}, ErrUnsupported
}

// Installed reports whether there is a service.
func (m Manager) Installed() bool {
	_, err := os.Stat(m.File)
	return err == nil
}

// HasArgument reports whether there is a service, with that argument in its command.
func (m Manager) HasArgument(argument string) bool {
	text, err := os.ReadFile(m.File)
	return err == nil && strings.Contains(string(text), m.argument(argument))
}

// Install writes the service in place of any other, and has it start now and at each
// login. If the manager refuses it, the file is left as it was.
func (m Manager) Install(ctx context.Context, s Service) error {
	for _, word := range slices.Concat(s.Command, s.Env) {
		if !utf8.ValidString(word) || strings.ContainsFunc(word, unicode.IsControl) {
			return fmt.Errorf("%q has a control character or is not UTF-8, and so cannot be written in a service's file", word)
		}
	}
	old, readErr := os.ReadFile(m.File)
	if err := os.MkdirAll(filepath.Dir(m.File), 0o750); err != nil {
		return err
	}
	if err := os.WriteFile(m.File, []byte(m.text(s)), 0o600); err != nil {
		return err
	}
	_ = run(ctx, m.unload...)
	err := run(ctx, m.load...)
	switch {
	case err == nil:
		return nil
	case readErr == nil:
		return errors.Join(err, os.WriteFile(m.File, old, 0o600))
	}
	return errors.Join(err, os.Remove(m.File))
}

// Uninstall stops the service and removes it. The manager's refusals are no failure: it
// may not have loaded the file, and cannot start what has none.
func (m Manager) Uninstall(ctx context.Context) error {
	_ = run(ctx, m.disable...)
	if err := os.Remove(m.File); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	_ = run(ctx, m.forget...)
	return nil
}

// Start has the installed service started, and does not wait for it.
func (m Manager) Start(ctx context.Context) error { return run(ctx, m.start) }

func run(ctx context.Context, commands ...[]string) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	for _, words := range commands {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.WaitDelay = time.Second
		if said, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
			return fmt.Errorf("`%s`: %w", strings.Join(words, " "), errors.Join(err, saying(said)))
		}
	}
	return nil
}

func saying(output []byte) error {
	if text := strings.TrimSpace(string(output)); text != "" {
		return errors.New(text)
	}
	return nil
}
