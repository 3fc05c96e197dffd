package sandbox

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many symbolic links Linux follows in one path.
const maxLinks = 40

// follow returns where a path leads, and the symbolic links on the way. Unlike
// [filepath.EvalSymlinks], it takes a path that does not exist yet.
func follow(path string) (target string, links []string) {
	if !filepath.IsAbs(path) {
		dir, _ := os.Getwd() // with none, a relative path leads nowhere
		path = dir + "/" + path
	}
	target = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			target = next
			continue
		}
		links, rest = append(links, next), append(strings.Split(text, "/"), rest...)
		if filepath.IsAbs(text) {
			target = "/"
		}
	}
	return target, links
}

// holds reports whether path is the folder, or is below it.
func holds(folder, path string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// places are files and folders, by paths that lead through no link.
type places []string

// hold reports whether path is one of the places, or is below one.
func (p places) hold(path string) bool {
	return slices.ContainsFunc(p, func(place string) bool { return holds(place, path) })
}

// within returns those of the places that a folder holds.
func (p places) within(folder string) places {
	return slices.DeleteFunc(slices.Clone(p), func(place string) bool { return !holds(folder, place) })
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
