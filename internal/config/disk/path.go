package disk

import (
	"net/url"
	"path/filepath"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	windowsPath = lazyregexp.New(`^([A-Za-z]:[\\/]|\\\\)`)
	windowsExe  = lazyregexp.New(`(?i)\.(exe|cmd|bat)$`)
)

// IsWindowsPath reports whether path is absolute on Windows.
func IsWindowsPath(path string) bool { return windowsPath.MatchString(path) }

// IsWindowsProgram reports whether path ends as the name of a program does on Windows.
func IsWindowsProgram(path string) bool { return windowsExe.MatchString(path) }

// Resolve leaves alone what is absolute on any system, since the worker that
// runs a server need not run on this one.
func Resolve(base, path string) string {
	if strings.HasPrefix(path, "/") || IsWindowsPath(path) {
		return path
	}
	return filepath.Join(base, path)
}

// URI returns the file: URI of an absolute path.
func URI(path string) string {
	path = filepath.ToSlash(path)
	if IsWindowsPath(path) {
		path = "/" + strings.ReplaceAll(path, `\`, "/")
	}
	return (&url.URL{Scheme: "file", Path: path}).String()
}
