// Command toolberth keeps the tools of many MCP servers known, current and
// callable. Run it with no arguments for its commands.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/toolberth/toolberth/internal/cli/display"
)

func main() { os.Exit(run()) }

func run() int {
	stop, abort := signalContexts()
	a := &app{out: display.New(os.Stdout), errOut: display.New(os.Stderr), abort: abort}
	cmd, err := a.rootCommand().ExecuteContextC(stop)
	if err == nil {
		err = a.out.Err()
	}
	_, misused := errors.AsType[usageError](err)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case errors.Is(err, context.Canceled) && stop.Err() != nil:
		a.errOut.Printf("toolberth: interrupted\n")
		return 1
	}
	a.errOut.Lines("", "toolberth: "+err.Error())
	if misused || !a.parsed {
		a.errOut.Printf("Run '%s --help' for usage.\n", cmd.CommandPath())
		return 2
	}
	return 1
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
