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
const npmContent, npmIndex = "_cacache/content-v2", "_cacache/index-v5"

// npmCache returns the cache that npm would use outside a sandbox.
func npmCache(c Child) string {
	cache := cmp.Or(c.Env["npm_config_cache"], c.Env["NPM_CONFIG_CACHE"], filepath.Join(c.Env["HOME"], ".npm"))
	if !filepath.IsAbs(cache) {
		return filepath.Join(c.Dir, cache)
	}
	return cache
}

// npmPaths returns what npm reads to find a package.
func npmPaths(c Child) []string {
	switch {
	case !usesNPM(c):
		return nil
	case c.Network:
		return nodePackages(c.Dir)
	}
	return append(nodePackages(c.Dir), filepath.Join(npmCache(c), npmContent))
}

// prepareNPM has npm in a private home install from where the user's does.
func prepareNPM(c Child, p *plan, home string) error {
	if !usesNPM(c) {
		return nil
	}
	settings := []string{"update-notifier=false", "audit=false"}
	var users []byte
	rc := filepath.Join(c.Env["HOME"], ".npmrc")
	if info, err := os.Stat(rc); err == nil && info.Mode().IsRegular() { // in a HOME that the child writes, it may be a pipe
		users, _ = os.ReadFile(rc) // without it, npm has its usual registry
	}
	for line := range strings.Lines(string(users)) {
		if npmRoute.MatchString(line) {
			settings = append(settings, strings.TrimSpace(line))
		}
	}
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(strings.Join(settings, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	cache, private := npmCache(c), filepath.Join(home, ".npm")
	switch index := filepath.Join(cache, npmIndex); {
	case p.controls(index): // the entry lists it; a copy would follow any link that the child has left there
		return os.Symlink(cache, private)
	case c.Network || !isFolder(index) || p.reveals(index):
		return nil
	}
	return shareNPMCache(cache, private)
}

// shareNPMCache lets npm install from a cache that it cannot write. It rewrites its index even as it reads.
func shareNPMCache(cache, private string) error {
	index, err := os.OpenRoot(filepath.Join(cache, npmIndex))
	if err != nil {
		return err
	}
	defer index.Close()
	if err := os.CopyFS(filepath.Join(private, npmIndex), index.FS()); err != nil {
		return err
	}
	return os.Symlink(filepath.Join(cache, npmContent), filepath.Join(private, npmContent))
}
