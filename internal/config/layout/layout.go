// Package layout finds the entries, the defaults and the tool sets in a config file,
// wherever its client keeps them. It reads no entry's keys.
package layout

import (
	"cmp"
	"path/filepath"

	"github.com/toolberth/toolberth/internal/config/dialect"
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// File says where things are in a config file. It does not change once [Read] has returned it.
// For an entry that is in no file, it has only a dialect.
type File struct {
	Top     *tree.Node
	Dialect dialect.Dialect
	Entries []Entry
	// Defaults are the keys that an entry gets unless it has them.
	Defaults []tree.Member
	// Notes are about the file as a whole.
	Notes []tree.Note

	// base is where relative paths start.
	base string
	// strays are the top-level members that may have been meant as defaults.
	strays []tree.Member
}

// Entry is one that has been found but not yet read.
type Entry struct {
	Name  string
	Value *tree.Node
	// Base is where its relative paths start.
	Base string
	// Project is the enclosing project of Claude Code's user file, or nil.
	Project *tree.Node
	// ListedAs is the name by which the file's lists and rules know the server.
	ListedAs string
	// Fault says why the name that the file gives it cannot be used.
	Fault string
}

// Whole returns the field for a message about the entry as a whole.
func (e Entry) Whole() field.Field { return field.At(e.Value, "the entry") }

// Read parses a file, and finds its entries and their defaults, which may have ownKeys.
// An empty dialectName detects the dialect.
func Read(path string, data []byte, dialectName string, ownKeys []string) (*File, error) {
	top, syntax, err := tree.Parse(filepath.Ext(path), data)
	if err != nil {
		return nil, err
	}
	f := &File{Top: top, base: dialect.BaseFolder(path)}
	var rootKey string
	if f.Entries, rootKey, err = f.findEntries(); err != nil {
		return nil, err
	}
	values := make([]*tree.Node, len(f.Entries))
	for i, entry := range f.Entries {
		values[i] = entry.Value
	}
	if f.Dialect, err = dialect.Choose(cmp.Or(dialectName, dialect.Detect(path, syntax, rootKey, top, values)), values); err != nil {
		return nil, err
	}
	f.readDefaults(ownKeys)
	return f, nil
}

// Setting returns a value from outside the entries, by its dotted path.
func (f *File) Setting(path string) field.Field { return field.Setting(f.Top, path) }

// Toolsets returns the object of the tool sets, or nil. In a file with no wrapper, a server may have its name.
func (f *File) Toolsets() *tree.Node {
	if n := f.Top.Get("toolsets"); n.Is(tree.Object) && !dialect.LooksLikeEntry(n) {
		return n
	}
	return nil
}
