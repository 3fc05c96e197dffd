package upstream

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/toolberth/toolberth/events"
)

func TestErrorsQuoteNoSecret(t *testing.T) {
	t.Parallel()
	r := serve(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		http.Error(w, fmt.Sprint("bad ", req.URL, " ", req.Header["X-Key"], req.Header["Authorization"]), http.StatusBadGateway)
	}))
	r.endpoint.URL += "/hush-path?k=hush-query"
	r.endpoint.Headers, r.opts.Auth = map[string]string{"X-Key": "hush-header"}, new(tokens)
	_, err := r.tryDial()
	contains(t, wantCause(t, err, events.CauseHTTP).Message, "bad /mcp/[secret]?k=[secret] [[secret]] [Bearer [secret]]")
}
