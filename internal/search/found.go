package search

import (
	"strings"

	"github.com/tidwall/gjson"
)

const (
	// DefaultLimit is how many tools a search returns unless it is told.
	DefaultLimit = 10
	// briefLength is how much of a description a search result has, in characters.
	briefLength = 300
)

// Brief returns a tool's description on one line, cut short if it is long.
func Brief(tool string) string {
	description := []rune(strings.Join(strings.Fields(gjson.Get(tool, "description").Str), " "))
	if len(description) > briefLength {
		description = append(description[:briefLength], '…')
	}
	return string(description)
}

// ReadOnly reports whether a tool is marked as changing nothing.
func ReadOnly(tool string) bool {
	return gjson.Get(tool, "annotations.readOnlyHint").Type == gjson.True
}
