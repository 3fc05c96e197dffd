package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// ErrNoJetStream means that no JetStream answers.
var ErrNoJetStream = errors.New("JetStream is not enabled on this NATS server or account: start nats-server with -js, or enable it in the account; on a leaf node, give --js-domain")

// ErrOtherStore means that the namespace has a store in another JetStream domain.
var ErrOtherStore = errors.New("this namespace already has a store on the other side of a NATS leaf node link, and a second one would be a fleet apart, with no servers: " +
	"give --js-domain the JetStream domain of that store, or choose another --namespace")

// InDomain returns the subject by which a request to JetStream's API, or a write to a
// bucket, reaches a domain. Any other subject crosses a leaf node link as it is.
func InDomain(domain, subject string) string {
	if domain == "" {
		return subject
	}
	if request, ok := strings.CutPrefix(subject, jetstream.DefaultAPIPrefix); ok || strings.HasPrefix(subject, "$KV.") {
		return "$JS." + domain + ".API." + request
	}
	return subject
}

// CheckDomain reports why a name cannot be that of a JetStream domain.
func CheckDomain(domain string) error {
	if strings.ContainsAny(domain, ".*> \t\r\n") {
		return fmt.Errorf("the JetStream domain %q may have no dot, wildcard or space", domain)
	}
	return nil
}

// CheckJetStream returns an error that wraps [ErrNoJetStream] if none answers.
func (s *Store) CheckJetStream(ctx context.Context) error {
	_, err := s.JetStream.AccountInfo(ctx)
	if !errors.Is(err, jetstream.ErrJetStreamNotEnabled) && !errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return err
	}
	if s.Domain != "" {
		return noDomainError(s.Domain)
	}
	return ErrNoJetStream
}

type noDomainError string

func (domain noDomainError) Error() string {
	return fmt.Sprintf("no JetStream answers in the domain %q: check --js-domain, the account, and the leaf node's link", string(domain))
}

func (noDomainError) Unwrap() error { return ErrNoJetStream }

// checkAlone returns [ErrOtherStore] if some stream takes the fleet's heartbeats, though this
// domain has none. Two such stores would each acknowledge the other's jobs and events.
func (s *Store) checkAlone(ctx context.Context) error {
	missing := func() bool {
		return errors.Is(s.link.api(ctx, "STREAM.INFO."+s.Beats.Name, nil, nil), ErrNoStore)
	}
	if !missing() {
		return nil
	}
	// The wait runs out only where a wildcard subscriber hides that nobody answers.
	probe, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := s.Beats.Publish(probe, "probe", nil, jetstream.WithExpectStream("none")) // so no stream stores it
	// Another process may have made the stream here meanwhile.
	if _, answered := errors.AsType[*jetstream.APIError](err); answered && missing() {
		return ErrOtherStore
	}
	return nil
}
