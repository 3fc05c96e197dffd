package dashboard

import (
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

// progress is how far admins' actions on a server have come. From it the page
// tells what became of an action whose answer was lost.
type progress struct {
	Refresh   work `json:"refresh"`
	Reconnect work `json:"reconnect"`
	// Approved has the digest that was last approved, by the caller that it was held for.
	Approved map[string]string `json:"approved"`
}

type work struct {
	Asked uint64 `json:"asked"`
	Done  uint64 `json:"done"`
	Error string `json:"error,omitempty"`
}

func newProgress(r *events.Record) *progress {
	p := &progress{Refresh: newWork(r.Refresh), Reconnect: newWork(r.Reconnect), Approved: map[string]string{}}
	for caller, manifest := range r.Approved {
		p.Approved[caller] = manifest.Digest
	}
	return p
}

func newWork(w events.Work) work {
	shown := work{Asked: w.Asked, Done: w.Done}
	if w.Error != nil {
		shown.Error = clip(access.WithoutOutput(w.Error.Message), maxLine)
	}
	return shown
}
