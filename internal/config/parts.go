package config

import "path/filepath"

// These are the steps of [Load], for a caller that edits the file. Their errors leave the path to that caller.

// ErrEmpty is the error of a file with nothing in it.
var ErrEmpty = errEmpty

// Read returns the bytes of a regular file that is no larger than a config file may be.
func Read(path string) ([]byte, error) { return readRegular(path) }

// CheckSyntax reports where a file, which need not have servers, is not well formed.
func CheckSyntax(path string, data []byte) error {
	_, _, err := parseTree(filepath.Ext(path), data)
	return err
}

// Parse is [Load] for a file that has been read. The path is absolute.
func Parse(path string, data []byte, o Options) (*File, error) { return parse(path, data, o) }
