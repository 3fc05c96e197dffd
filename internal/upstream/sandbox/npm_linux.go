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

// The two halves of npm's cache: the downloads, and the index by which it finds them.
const npmContent, npmIndex = "content-v2", "index-v5"

// npmCache returns the user's cache, from which a child with no network installs, or "".
// No child may write there, or it could change what the user runs next.
func npmCache(c Child) string {
	cache := filepath.Join(cmp.Or(c.Env["npm_config_cache"], c.Env["NPM_CONFIG_CACHE"], filepath.Join(c.Env["HOME"], ".npm")), "_cacache")
	if c.Network || !isFolder(filepath.Join(cache, npmIndex)) {
		return ""
	}
	return cache
}

// npmPaths returns what npm reads to find a package.
func npmPaths(c Child) []string {
	if !usesNPM(c) {
		return nil
	}
	return append(nodePackages(c.Dir), npmCache(c))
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
	cache, private := npmCache(c), filepath.Join(home, ".npm", "_cacache")
	if cache == "" {
		return nil
	}
	// npm rewrites its index even as it reads.
	if err := os.CopyFS(filepath.Join(private, npmIndex), os.DirFS(filepath.Join(cache, npmIndex))); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(cache, npmContent), filepath.Join(private, npmContent))
}
