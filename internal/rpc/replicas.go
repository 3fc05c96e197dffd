package rpc

import (
	"bytes"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// markPrefix starts a requestState that a replica gave out. Its number and a colon follow, and
// then the server's own state.
const markPrefix = "toolberth.replica.v1:"

// ReplicaMark returns what the replica with that key puts before a requestState. It is "" for
// the key of a server's own record.
func ReplicaMark(key events.Key) string {
	if !key.Private() {
		return ""
	}
	_, rest, _ := strings.Cut(string(key), "-")
	number, _, _ := strings.Cut(rest, "-")
	return markPrefix + number + ":"
}

// RequestState splits the requestState in a call's params, if it has one, into a replica's
// mark, which may be "", and the server's own state.
func RequestState(params []byte) (mark, state string, ok bool) {
	if !bytes.Contains(params, []byte(`"requestState"`)) || rawjson.Check(params) != nil {
		return "", "", false
	}
	given := rawjson.View(params).Get("requestState")
	rest, ours := strings.CutPrefix(given.Str, markPrefix)
	if _, state, found := strings.Cut(rest, ":"); ours && found {
		return strings.TrimSuffix(given.Str, state), state, true
	}
	return "", given.Str, given.Exists()
}

// Local reports whether a worker is called directly, and not through NATS.
func (c *Client) Local(worker string) bool {
	_, ok := local.Load(localKey{c.link.Conn, c.link.Namespace, worker})
	return ok
}
