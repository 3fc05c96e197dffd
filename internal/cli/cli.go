// Package cli is the command line of toolberth: flags and printing, a file a command.
// What the commands do is in packages node, admin and client.
package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the process's command line, and returns its exit status. The version is
// "" unless the linker set one.
func Main(version string) int {
	stop, abort := signalContexts()
	ui, flags := newConsole(), new(globalFlags)
	ctx, cancel := context.WithCancel(stop)
	defer cancel()
	root := rootCommand(abort, cancel, ui, flags, readBuild(version))
	accepted := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := prepare(cmd, ui, flags)
		accepted = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = ui.out.Err()
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case errors.Is(err, context.Canceled) && stop.Err() != nil:
		ui.errOut.Printf("toolberth: interrupted\n")
		return 1
	}
	ui.errOut.Lines("", "toolberth: "+err.Error())
	if misused || !accepted {
		ui.errOut.Printf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
}

// prepare checks the command line, before any command runs.
func prepare(cmd *cobra.Command, ui *console, flags *globalFlags) error {
	// Cobra would check these only later, when a failure no longer counts as usage.
	if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
		return err
	}
	if err := flags.resolve(cmd); err != nil {
		return err
	}
	if err := ui.setLogLevel(flags.logLevel); err != nil {
		return err
	}
	warnOfRepeatedFlags(cmd, ui, os.Args[1:])
	return nil
}

// signalContexts returns a context that ends with the first SIGINT or SIGTERM,
// and one that ends with the second. A third kills the process.
func signalContexts() (stop, abort context.Context) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	abort, cancelAbort := context.WithCancel(context.Background())
	stop, cancelStop := context.WithCancel(abort)
	go func() { // lives as long as the process
		<-signals
		cancelStop()
		<-signals
		cancelAbort()
		signal.Stop(signals)
	}()
	return stop, abort
}

// readStdin runs read on standard input, and gives up when ctx ends. A read cannot
// be cancelled, so one that is given up ends with the process.
func readStdin(ctx context.Context, read func(*bufio.Reader) ([]byte, error)) ([]byte, error) {
	var data []byte
	done := make(chan error, 1)
	go func() {
		var err error
		data, err = read(bufio.NewReader(os.Stdin))
		done <- err
	}()
	select {
	case err := <-done:
		return data, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// errReported is a failure that the command's output has already explained.
var errReported = errors.New("failed")

// usageError is a wrong command line, for which the exit status is 2.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }
