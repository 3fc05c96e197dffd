package dashboard

import (
	"context"
	"io"
	"net/http"

	"github.com/toolberth/toolberth/internal/stall"
)

// guardedWriter is a response that is written through its guard.
type guardedWriter struct {
	http.ResponseWriter
	guard *stall.Guard
}

func (w guardedWriter) Write(p []byte) (int, error) { return w.guard.Write(p) }

// FlushError is what [http.ResponseController] flushes with.
func (w guardedWriter) FlushError() error { return w.guard.Flush() }

// guarded cuts off a viewer who stalls, or whose token ends.
func (d *Dashboard) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, end := context.WithCancel(context.Background())
		defer end()
		revoked := viewerOf(r).Done()
		go func() { // it ends with the request
			select {
			case <-revoked:
				end()
			case <-token.Done():
			}
		}()
		var guard stall.Guard
		guard.Start(token, w, r, d.options.Stall)
		defer guard.Stop()
		inner := *r
		inner.Body = io.NopCloser(&guard)
		next.ServeHTTP(guardedWriter{w, &guard}, &inner)
	})
}
