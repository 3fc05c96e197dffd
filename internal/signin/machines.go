package signin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/time/rate"

	"github.com/toolberth/toolberth/internal/access"
)

const (
	maxJWT  = 16 << 10
	maxJWTs = 4096
)

// machines turns the provider's own JWTs into callers.
type machines struct {
	provider  *provider
	audiences []string
	directory *access.Directory
	// verified saves checking a signature for each request.
	verified *cache[[sha256.Size]byte, *access.Caller]
	log      *slog.Logger
	// logged keeps strangers from filling the log.
	logged *rate.Limiter
}

func newMachines(p *provider, o Options) *machines {
	// Not the request's Host, or its sender would choose the audience.
	origin := cmp.Or(string(o.URL), o.Own)
	audiences := []string{origin, origin + "/", origin + "/mcp"}
	if p.policy.audience != "" {
		audiences = []string{p.policy.audience}
	}
	return &machines{p, audiences, o.Directory, newCache[[sha256.Size]byte, *access.Caller](maxJWTs), o.Log, rate.NewLimiter(0.1, 10)}
}

func (m *machines) caller(ctx context.Context, jwt string) (*access.Caller, error) {
	if len(jwt) > maxJWT || strings.Count(jwt, ".") != 2 {
		return nil, errors.New("it is not a JWT of at most 16 KiB")
	}
	key := sha256.Sum256([]byte(jwt))
	if c, ok := m.verified.get(key); ok {
		return c, nil
	}
	t, err := m.verify(ctx, jwt)
	if err != nil {
		if m.logged.Allow() {
			m.log.Info("refusing a JWT", "error", err)
		}
		return nil, err
	}
	c, err := m.directory.Vouch(t)
	if err == nil {
		m.verified.put(key, c, t.Expires)
	}
	return c, err
}

func (m *machines) verify(ctx context.Context, jwt string) (access.Token, error) {
	d, err := m.provider.discover(ctx)
	if err != nil {
		return access.Token{}, err
	}
	token, err := d.verifier.Verify(ctx, jwt)
	if err != nil {
		return access.Token{}, err
	}
	if !slices.ContainsFunc(token.Audience, func(audience string) bool { return slices.Contains(m.audiences, audience) }) {
		return access.Token{}, fmt.Errorf("its audience is %q, and not one of %q", token.Audience, m.audiences)
	}
	c, err := readClaims(token.Claims)
	if err != nil || token.Subject == "" {
		return access.Token{}, errors.Join(errors.New("it has no subject"), err)
	}
	who, err := m.provider.policy.identify(statement{Subject: token.Subject, Claims: c})
	if err != nil {
		return access.Token{}, fmt.Errorf("%s: %w", who.Person, err)
	}
	who.Expires = token.Expiry
	return who.Token, nil
}
