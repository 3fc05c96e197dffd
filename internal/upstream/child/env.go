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
)

// ErrNotFound is wrapped by Start's error when the command or its folder is missing.
var ErrNotFound = errors.New("not found")

// inherited lists, in upper case, the variables that a child gets besides LC_*.
var inherited = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE
	PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR`)

// environment returns the safe part of parent followed by own, which thus wins.
func environment(parent []string, own map[string]string) []string {
	env := []string{} // nil would inherit everything
	for _, pair := range parent {
		name, _, _ := strings.Cut(pair, "=")
		if name = strings.ToUpper(name); slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_") {
			env = append(env, pair)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		env = append(env, name+"="+own[name])
	}
	return env
}

// Locate reports why [Start] would not find the command or its folder.
func Locate(c Command) error {
	_, err := lookPath(c.Name, c.Dir, environment(os.Environ(), c.Env))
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
