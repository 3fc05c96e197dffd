// Package sandbox confines one child process, on Linux: Landlock bounds its files, and a
// seccomp filter its sockets. A thread confines itself, starts the child and ends, so the
// program around it stays free, and needs no hook in its main function.
package sandbox

import (
	"fmt"

	"github.com/toolberth/toolberth/events"
)

// Child describes the process to confine.
type Child struct {
	events.Sandbox
	// SecretFiles are the files and folders that it never gets, whatever is listed.
	SecretFiles []string
	// Program is the absolute path of its command.
	Program string
	Args    []string
	Dir     string
	// Env has the variables that it would have outside a sandbox.
	Env map[string]string
}

// Error says why a sandbox cannot be had on this machine, however often it is tried.
type Error struct {
	Reason string
	// Missing says that a listed path does not exist.
	Missing bool
}

func (e *Error) Error() string { return e.Reason }

func errorf(format string, args ...any) *Error { return &Error{Reason: fmt.Sprintf(format, args...)} }
