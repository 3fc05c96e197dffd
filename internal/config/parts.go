package config

import (
	"path/filepath"

	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// These are the steps of [Load], for a caller that edits the file. Their errors leave the path to that caller.

// ErrEmpty is the error of a file with nothing in it.
var ErrEmpty = tree.ErrEmpty

// Read returns the bytes of a regular file that is no larger than a config file may be.
func Read(path string) ([]byte, error) { return disk.ReadRegular(path) }

// CheckSyntax reports where a file, which need not have servers, is not well formed.
func CheckSyntax(path string, data []byte) error {
	_, _, err := tree.Parse(filepath.Ext(path), data)
	return err
}

// Parse is [Load] for a file that has been read. The path is absolute.
func Parse(path string, data []byte, o Options) (*File, error) { return parse(path, data, o) }

// TakesScript reports whether a command line's program reads "$(...)" by itself, as `sh -c` does.
func TakesScript(words []string) bool { return expand.TakesScript(words) }

// Template writes a value of the generic dialect from parts that are, in turn, literal text and
// a placeholder. It reports false if the text cannot be kept from being read as a placeholder.
// inScript is for the arguments of a command that [TakesScript].
func Template(parts []string, inScript bool) (string, bool) { return expand.Template(parts, inScript) }
