package child

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/environ"
)

// ErrNotFound is wrapped by Start's error when the command or its folder is missing.
var ErrNotFound = errors.New("not found")

func (c Command) inherited() map[string]string {
	if c.Inherited == nil {
		return environ.Inherit(environ.Parse(os.Environ()), nil)
	}
	return c.Inherited
}

// environment returns what the child inherits followed by its own variables, which thus win.
func (c Command) environment() []string {
	env := []string{} // nil would inherit everything
	for _, variables := range []map[string]string{c.inherited(), c.Env} {
		for _, name := range slices.Sorted(maps.Keys(variables)) {
			env = append(env, name+"="+variables[name])
		}
	}
	return env
}

// Locate reports why [Start] would not find the command or its folder.
func Locate(c Command) error {
	_, err := lookPath(c.Name, c.Dir, c.environment())
	return err
}

// lookPath finds a command as a shell in dir with that environment would, except
// that relative entries of PATH do not count.
func lookPath(name, dir string, env []string) (string, error) {
	if dir != "" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			return "", fmt.Errorf("its working folder %s was %w", dir, ErrNotFound)
		}
	}
	if filepath.Base(name) != name {
		if !filepath.IsAbs(name) {
			name = filepath.Join(dir, name)
		}
		path, err := filepath.Abs(name)
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err != nil {
			return "", fmt.Errorf("an executable file was %w at that path", ErrNotFound)
		}
		return path, nil
	}
	var search string
	for _, pair := range env {
		key, value, _ := strings.Cut(pair, "=")
		if key == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(key, "PATH") {
			search = value
		}
	}
	for _, folder := range filepath.SplitList(search) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("it was %w in PATH; install it, or give its full path", ErrNotFound)
}
