package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	npmCommand = lazyregexp.New(`(^|[/\s])np[mx](\s|$)`)
	// npmRoute matches a line of an .npmrc that says where packages come from, and has no password.
	npmRoute = lazyregexp.New(`^\s*((@[\w.-]+:)?registry|(https-|no)?proxy|strict-ssl)\s*=[^@]*$`)
)

// usesNPM reports whether the child is npx or npm, or a shell that runs one.
func usesNPM(c Child) bool {
	return npmCommand.MatchString(filepath.Base(c.Program)) || slices.ContainsFunc(c.Args, npmCommand.MatchString)
}

// npmDownloads returns the user's cache of packages, from which a child with no network
// installs. No child may write there, or it could change what the user runs next.
func npmDownloads(c Child) string {
	return filepath.Join(cmp.Or(c.Env["npm_config_cache"], c.Env["NPM_CONFIG_CACHE"], filepath.Join(c.Env["HOME"], ".npm")), "_cacache")
}

// npmPaths returns what npm reads to find a package.
func npmPaths(c Child) []string {
	switch {
	case !usesNPM(c):
		return nil
	case c.Network:
		return nodePackages(c.Dir)
	}
	return append(nodePackages(c.Dir), npmDownloads(c))
}

// prepareNPM has npm in a private home install from where the user's does.
func prepareNPM(c Child, home string) error {
	if !usesNPM(c) {
		return nil
	}
	settings := []string{"update-notifier=false", "audit=false"}
	users, _ := os.ReadFile(filepath.Join(c.Env["HOME"], ".npmrc")) // most users have none
	for line := range strings.Lines(string(users)) {
		if npmRoute.MatchString(line) {
			settings = append(settings, strings.TrimSpace(line))
		}
	}
	if !c.Network {
		settings = append(settings, "offline=true")
	}
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	if c.Network || !isFolder(npmDownloads(c)) {
		return nil
	}
	if err := os.Mkdir(filepath.Join(home, ".npm"), 0o700); err != nil {
		return err
	}
	return os.Symlink(npmDownloads(c), filepath.Join(home, ".npm", "_cacache"))
}
