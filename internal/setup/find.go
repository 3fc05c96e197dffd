package setup

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

// clientFile is one config file of a client.
type clientFile struct {
	client *client
	path   string
	// project is the folder of the project that shares the file, or "" for the user's own.
	project string
	named   bool
}

// findFiles returns the user's files, those named, and those of the project in o.Folder.
func findFiles(o Options) ([]clientFile, error) {
	var files []clientFile
	add := func(f clientFile) {
		i := slices.IndexFunc(files, func(other clientFile) bool { return sameFile(other.path, f.path) })
		if i < 0 {
			files = append(files, f)
		} else if f.named {
			files[i].named = true
		}
	}
	for _, found := range config.Discover(o.Home, "") {
		add(clientFile{client: clientNamed(found.Client), path: found.Path})
	}
	for _, path := range o.Files {
		f, err := namedFile(path)
		if err != nil && !slices.ContainsFunc(files, func(other clientFile) bool { return sameFile(other.path, path) }) {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		add(f)
	}
	for _, found := range config.Discover("", o.Folder) {
		add(clientFile{client: clientNamed(found.Client), path: found.Path, project: o.Folder})
	}
	return files, nil
}

// namedFile tells whose a file is by its place in a project, or else by its dialect.
func namedFile(path string) (f clientFile, err error) {
	f.named = true
	if f.path, err = filepath.Abs(path); err != nil {
		return f, err
	}
	dir := f.path
	for range 3 { // as deep as .kiro/settings/mcp.json
		dir = filepath.Dir(dir)
		for _, found := range config.Discover("", dir) {
			if found.Path == f.path {
				f.client, f.project = clientNamed(found.Client), dir
				return f, nil
			}
		}
	}
	data, err := config.Read(f.path)
	if err != nil {
		return f, err
	}
	read, err := config.Parse(f.path, data, config.Options{})
	if err != nil {
		return f, err
	}
	if f.client = clientNamed(read.Dialect); f.client == nil {
		return f, errors.New("its name and content do not show which client reads it; `toolberth apply` registers the servers of any file")
	}
	return f, nil
}

func sameFile(a, b string) bool {
	infoA, _ := os.Stat(a) // SameFile is false for a missing one
	infoB, _ := os.Stat(b)
	return os.SameFile(infoA, infoB)
}

// place is where an entry is in its file.
type place struct {
	at []string
	// project is the only folder that the entry is used in, or "".
	project string
}

func (p place) name() string { return p.at[len(p.at)-1] }

// places returns the entries of a file, by name, with those that Claude Code keeps for each project last.
func (f clientFile) places(doc *edit.Document) (places []place) {
	add := func(project string, root ...string) {
		names := slices.Sorted(maps.Keys(doc.Object(root...)))
		items, _ := doc.Get(root...).([]any)
		for _, item := range items {
			object, _ := item.(map[string]any)
			if name, ok := object["name"].(string); ok && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
		for _, name := range names {
			if at := append(slices.Clone(root), name); doc.Object(at...) != nil {
				places = append(places, place{at, project})
			}
		}
	}
	add(f.project, f.client.root...)
	switch f.client.name {
	case vscode:
		add(f.project, "mcp", "servers")
	case claudeCode:
		for _, project := range slices.Sorted(maps.Keys(doc.Object("projects"))) {
			add(project, "projects", project, "mcpServers")
		}
	}
	return places
}
