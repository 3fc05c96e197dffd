package loop

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// Variable has a child's lineage in its environment, which a wrapper may clear.
	Variable = "TOOLBERTH_LINEAGE"
	// LineageKey has it in the experimental capabilities of the handshake, which a bridge
	// may replace with its own.
	LineageKey = "toolberth/lineage"
	// RefusedKey is true in the data of the error with which a child refuses its lineage.
	RefusedKey = "toolberth/loop"
	// MaxDepth is the longest lineage of a process that runs a config file. It ends a loop
	// in which the file has a new name each time.
	MaxDepth = 4
)

// Lineage has the IDs of the config files whose entries led to a process, outermost first.
type Lineage []string

// ParseLineage reads the value of [Variable].
func ParseLineage(text string) Lineage {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
}

// String returns the value of [Variable].
func (l Lineage) String() string { return strings.Join(l, ",") }

// LineageOf returns the lineage in a client's first message, of either era.
func LineageOf(message []byte) Lineage {
	params := rawjson.View(message).Get("params")
	capabilities := params.Get("capabilities")
	if !capabilities.Exists() {
		capabilities = rawjson.Get(params.Get("_meta"), mcpwire.MetaCapabilities)
	}
	return decode(rawjson.Get(capabilities.Get("experimental"), LineageKey))
}

// With returns the lineage of a child whose entry is in that file.
func (l Lineage) With(path string) Lineage { return append(slices.Clip(l), fileID(path)) }

// Has reports whether a file is in the lineage, by whatever path.
func (l Lineage) Has(path string) bool { return slices.Contains(l, fileID(path)) }

// fileID includes the host, since a child that ssh starts may have another file at the same path.
func fileID(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	host, _ := os.Hostname() // without one, the path alone decides
	return digest("file", host, path)
}

// Refused reports whether a JSON-RPC error object is a child's refusal of its lineage.
func Refused(failure []byte) bool {
	return rawjson.Get(rawjson.View(failure).Get("data"), RefusedKey).Type == gjson.True
}
