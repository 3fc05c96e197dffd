package main

import (
	"context"
	"net/http"

	"github.com/toolberth/toolberth/internal/access"
)

// guard is who may use a listener.
type guard struct {
	tokens *access.Directory
	// open is the caller of a request with no token, and nil unless --no-auth.
	open *access.Caller
	// firstToken is the data folder's, or "" if there is none or it was revoked.
	firstToken string
}

// protect passes on only requests of a known caller, which access.From then gives.
func (g *guard) protect(next http.Handler) http.Handler { return g.tokens.Require(g.open, next) }

// openGuard starts following the tokens, until the site closes.
func (s *site) openGuard(ctx context.Context) error {
	key, err := s.sealKey()
	if err != nil {
		return err
	}
	if s.tokens, err = access.Open(ctx, s.store, key, s.log); err != nil {
		return err
	}
	s.closers = append(s.closers, s.tokens.Close)
	if s.noAuth {
		s.open = s.tokens.Local(s.tenant)
	}
	if !s.public || s.dataDir == "" {
		return nil
	}
	// The listener is closed without this token too, and others may exist.
	if s.firstToken, err = s.tokens.KeepFirst(ctx, s.dataDir); err != nil && ctx.Err() == nil {
		s.log.Warn("the data folder has no working token; make one with `toolberth token create`", "error", err)
	}
	return ctx.Err()
}
