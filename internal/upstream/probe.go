package upstream

import (
	"context"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
)

// challenge is a 401 or 403 of which the Authorizer has not been told.
type challenge struct {
	token  string
	header http.Header
}

// handshake probes for the modern era with server/discover, and falls back to initialize.
func (s *session) handshake(ctx context.Context, skipProbe bool) *Error {
	switch {
	case mcpwire.IsModern(s.pinned):
		return s.discover(ctx, s.pinned, false)
	case s.pinned != "" || skipProbe:
		return s.initialize(ctx, false)
	}
	err := s.negotiate(ctx)
	if err == nil || err.challenge == nil {
		return err
	}
	// Only now is the token known to be at fault. A new one starts over, so that a
	// server of both eras is not downgraded for a token that had expired.
	again, refusal := s.auth.Refused(ctx, err.challenge.token, err.status, err.challenge.header)
	switch {
	case refusal != nil:
		failed := authorizerError(ctx, refusal, err.status, s.secrets)
		failed.maybeSSE = err.maybeSSE
		return failed
	case again:
		return s.negotiate(ctx)
	}
	return err
}

// negotiate tries both eras. A firewall or an API gateway may turn down the probe
// alone, in any way, so its refusal proves nothing about the credentials.
func (s *session) negotiate(ctx context.Context) *Error {
	probe, cancel := context.WithTimeout(ctx, s.limits().Probe.Std())
	probeErr := s.discover(probe, mcpwire.Versions[0], true)
	cancel()
	busy := probeErr != nil && probeErr.transient()
	wasBusy := s.memory.probeWasBusy.Swap(busy)
	// A server that is only overloaded must not be downgraded for it at once.
	if probeErr == nil || !s.mayBeLegacy(probeErr) || busy && !wasBusy {
		return probeErr
	}
	if ctx.Err() != nil {
		return interrupted(ctx, true).during(mcpwire.MethodDiscover)
	}
	denied := probeErr.Cause == events.CauseAuth
	err := s.initialize(ctx, denied)
	switch {
	case err == nil || !err.rejected():
	case (denied || busy || probeErr.Cause == events.CauseDestination) && err.code != jsonrpc.CodeInternalError:
		// A modern server has no initialize, and neither has an SSE stream's URL.
		failed := *probeErr
		failed.maybeSSE = err.status != 0
		return &failed
	case probeErr.code == mcp.CodeUnsupportedProtocolVersion && err.code == probeErr.code:
		return probeErr
	case probeErr.Cause == events.CauseTimeout || probeErr.Cause == events.CauseTransport:
		// It was a modern server that was slow to start.
		if s.discover(ctx, mcpwire.Versions[0], false) == nil {
			return nil
		}
	}
	return err
}

// mayBeLegacy reports whether the probe may have reached a server that would take initialize.
func (s *session) mayBeLegacy(err *Error) bool {
	reached := err.status != 0 || !err.NotRun || err.Cause == events.CauseTimeout || err.Cause == events.CauseDestination && !err.gone
	return reached && s.life.failure() == nil
}
