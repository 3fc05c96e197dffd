package dialect

import (
	"slices"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// transports maps the clients' names, folded, to ours. "remote" names none.
var transports = map[string]events.Transport{
	"stdio": events.Stdio, "local": events.Stdio,
	"http": events.HTTP, "streamablehttp": events.HTTP, "streamable": events.HTTP, "httpstream": events.HTTP,
	"sse": events.SSE, "remote": "",
}

// Transport returns the transport that a client's word for one stands for, and whether it is such a word.
func Transport(word string) (events.Transport, bool) {
	transport, known := transports[tree.Fold(word)]
	return transport, known
}

// LooksLikeEntry reports whether n has a command or a URL, as most clients write them.
func LooksLikeEntry(n *tree.Node) bool {
	return n.Get("command").Is(tree.List) || slices.ContainsFunc([]string{"command", "url", "serverUrl", "httpUrl"}, func(key string) bool { return n.Get(key).Is(tree.Scalar) })
}
