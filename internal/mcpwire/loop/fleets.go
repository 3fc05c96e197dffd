// Package loop is what toolberth processes tell each other so that none becomes its own
// upstream. Both halves travel inside MCP's messages, where proxies and wrappers leave them.
//
// Toward clients, a gateway names its fleet and the fleets behind it (fleets.go). An owner
// that finds its own fleet there refuses the server.
//
// Toward children, a worker names the config files that led to them (lineage.go), since
// each `stdio --config` is a new fleet. One that finds its own file there runs nothing.
package loop

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	// FleetsKey has the fleets' IDs in a tool list's _meta, and in the experimental
	// capabilities of a handshake.
	FleetsKey = "toolberth/fleets"
	// Header has a listener's own fleet in its HTTP responses, even in those that refuse.
	Header = "Toolberth-Fleet"
	// MaxFleets bounds the IDs that are told, read and stored.
	MaxFleets = 256

	idLength = 16
)

// FleetID returns the opaque ID of the fleet that has a store.
func FleetID(storeID string) string { return digest("fleet", storeID) }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:idLength/2])
}

// Encode returns the JSON that tells some IDs.
func Encode(ids []string) string {
	quoted := make([]string, min(len(ids), MaxFleets))
	for i := range quoted {
		quoted[i] = rawjson.Quote(ids[i])
	}
	return rawjson.Object(rawjson.Set("v", "1"), rawjson.Set("ids", rawjson.Array(quoted)))
}

func decode(told gjson.Result) (ids []string) {
	told.Get("ids").ForEach(func(_, id gjson.Result) bool {
		if len(id.Str) == idLength && !slices.Contains(ids, id.Str) {
			ids = append(ids, strings.Clone(id.Str))
		}
		return len(ids) < MaxFleets
	})
	return ids
}

// Fleets returns the fleets that a server told of, nearest first. The list's _meta is the
// more recent, but a bridge may pass on only the handshake's capabilities.
func Fleets(listMeta, capabilities string) []string {
	if ids := decode(rawjson.Get(gjson.Parse(listMeta), FleetsKey)); ids != nil {
		return ids
	}
	return decode(rawjson.Get(gjson.Get(capabilities, "experimental"), FleetsKey))
}
