package config

import (
	"github.com/toolberth/toolberth/internal/config/field"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// Nearest returns the one of the names that word is a slip of, or "".
func Nearest(word string, names []string) string {
	for _, name := range names {
		if tree.Fold(name) == tree.Fold(word) {
			return name
		}
	}
	return tree.Nearest(word, names)
}

// SizeUnit returns the bytes in a unit such as MiB, in a file or a flag, or 0 if it is none.
func SizeUnit(name string) float64 { return field.SizeUnit(name) }
