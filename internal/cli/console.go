package cli

import (
	"bufio"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/toolberth/toolberth/internal/cli/display"
)

// console is where a command's output goes.
type console struct {
	// out takes results, and errOut remarks and progress.
	out, errOut *display.Printer
	log         *slog.Logger
	level       slog.LevelVar
}

func newConsole() *console {
	ui := &console{out: display.New(os.Stdout), errOut: display.New(os.Stderr)}
	ui.log = newLogger(&ui.level, ui.errOut)
	return ui
}

func (ui *console) setLogLevel(name string) error {
	if ui.level.UnmarshalText([]byte(name)) != nil {
		return fmt.Errorf("--log-level %q is not debug, info, warn or error", name)
	}
	return nil
}

// printFacts prints the labelled values that are not empty.
func (ui *console) printFacts(facts [][2]string) {
	for _, fact := range facts {
		if fact[1] != "" {
			ui.out.Printf("  %-10s %s\n", display.Faint.Of(fact[0]), fact[1])
		}
	}
}

// printTimed prints one line of what happened to a server.
func (ui *console) printTimed(at time.Time, server string, kind display.Text, detail string) {
	ui.out.Printf("%s  %-12s %-15s  %s\n", display.Faint.Of(at.Local().Format("15:04:05.000")), server, kind, detail)
}

func (ui *console) printNoServers(tenant string) {
	ui.errOut.Printf("Tenant %q has no servers. Register some with `toolberth apply FILE` or `toolberth add`.\n", tenant)
}

// confirm asks a question on the terminal, and reports whether the answer is yes.
func (ui *console) confirm(ctx context.Context, question string) bool {
	ui.errOut.Printf("%s [y/N] ", question)
	line, err := readStdin(ctx, func(r *bufio.Reader) ([]byte, error) { return r.ReadBytes('\n') })
	answer := strings.ToLower(strings.TrimSpace(string(line)))
	return err == nil && (answer == "y" || answer == "yes")
}
