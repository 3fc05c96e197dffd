package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/registry"
)

var (
	errNotLocal = errors.New("its record and its sealed spec disagree; register it again")
	errNoFolder = errors.New("it runs in the project's folder, and the working folder of `toolberth stdio` is gone or not named in UTF-8; name one with --project")
)

// Folder returns the one name of a project's folder: absolute, and with no link in it.
func Folder(path string) (string, error) {
	// Links go first, since ".." after one does not lead back to where it is.
	folder, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	if !filepath.IsAbs(folder) {
		working, err := os.Getwd()
		if err == nil {
			working, err = filepath.EvalSymlinks(working)
		}
		if err != nil {
			return "", err
		}
		folder = filepath.Join(working, folder)
	}
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%q is not a folder", path)
	}
	if !utf8.ValidString(folder) { // JSON would give two such folders one name
		return "", fmt.Errorf("the name of the folder %q is not UTF-8", folder)
	}
	return folder, nil
}

// NameOf returns what the client's project calls a server that belongs to a project, or
// "" if it is another's.
func (c *Client) NameOf(r *events.Record) string {
	spec, err := registry.Spec(c.key, r)
	if err != nil {
		return ""
	}
	if folder, err := filepath.EvalSymlinks(spec.Project.Folder); err != nil || !slices.Contains(c.projects, folder) {
		return ""
	}
	return spec.Project.Name
}

// projectsOf returns the folders under which Claude Code may keep the servers of a client
// in that one: itself, the top of its git work tree, and that of the main work tree.
func projectsOf(folder string) []string {
	if folder == "" {
		return nil
	}
	projects := []string{folder}
	for top := folder; ; top = filepath.Dir(top) {
		git := filepath.Join(top, ".git")
		if _, err := os.Stat(git); err == nil {
			return append(projects, top, mainWorkTree(git))
		}
		if top == filepath.Dir(top) {
			return projects
		}
	}
}

// mainWorkTree returns the work tree that a linked one's .git file leads to, or "". The main
// one must lead back, or any download could claim another project's servers.
func mainWorkTree(git string) string {
	entry := linkIn(git, "gitdir:")
	if filepath.Base(filepath.Dir(entry)) != "worktrees" || linkIn(filepath.Join(entry, "gitdir"), "") != git {
		return ""
	}
	return filepath.Dir(filepath.Dir(filepath.Dir(entry)))
}

// linkIn returns the real path that one of git's small files holds after prefix, or "".
func linkIn(file, prefix string) string {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 8<<10 {
		return ""
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(file), path)
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}
