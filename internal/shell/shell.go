// Package shell writes the words of commands that messages tell a person to run.
package shell

import (
	"strings"

	"github.com/toolberth/toolberth/events"
)

// Quote returns word as a POSIX shell must be given it.
func Quote(word string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=@%:,./"
	if word != "" && strings.Trim(word, plain) == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// Server returns the arguments that name a tenant's server. They end a command's flags.
func Server(tenant, name string) string {
	words := Quote(name)
	if strings.HasPrefix(name, "-") {
		words = "-- " + words
	}
	if tenant != "" && tenant != events.DefaultTenant {
		words = "--tenant " + Quote(tenant) + " " + words
	}
	return words
}

// Caller returns the flag that names a caller, after a space, or "" for none.
func Caller(name string) string {
	if name == "" {
		return ""
	}
	return " --caller " + Quote(name)
}

// AnyCaller stands for a caller's name in advice that is read by many.
const AnyCaller = "CALLER"

// Login returns the command that logs a caller in to a server, or with "" everyone.
func Login(r *events.Record, caller string) string {
	return "toolberth login" + Caller(caller) + " " + Server(r.Tenant, r.Name)
}
