// Package natsdial connects a process to a NATS server outside it, and keeps it
// connected.
package natsdial

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/internal/rpc"
)

const reconnectWait = 100 * time.Millisecond

// Options say where NATS is and how to log in.
type Options struct {
	// URL may list several servers, with commas between.
	URL string
	// Locate, if set, gives the address to dial in place of the URL's, each time.
	Locate func() (string, error)
	// Hidden has messages speak of toolberth, for a user who has never had to know of NATS.
	Hidden bool
	// Name is shown in the server's monitoring.
	Name string

	// User without Password is a token, as for the nats CLI.
	User, Password string
	// Creds, NKey, Cert, Key and CA are paths.
	Creds, NKey, Cert, Key, CA string
	TLSFirst                   bool

	// InboxPrefix, if set, stands in for _INBOX.
	InboxPrefix string

	// Wait keeps trying while no server can be reached.
	Wait   bool
	Logger *slog.Logger
}

// Connect returns a connection that reconnects for ever, and logs each outage
// when it starts and when it ends.
func Connect(ctx context.Context, o Options) (*nats.Conn, error) {
	where := Redact(o.URL)
	if where == malformed {
		// The client's own error would quote the URL, password and all.
		return nil, errors.New("the NATS URL is malformed: it should look like nats://user:password@host:4222, with any odd character in the password percent-encoded")
	}
	options, err := o.natsOptions()
	if err != nil {
		return nil, err
	}
	var nc *nats.Conn
	waited := false
	err = backoff.RetryNotify(func() (err error) {
		if nc, err = nats.Connect(o.URL, options...); err != nil && (!o.Wait || !passing(err)) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(backoff.NewConstantBackOff(2*reconnectWait), ctx), func(err error, _ time.Duration) {
		if !waited {
			o.Logger.Warn("waiting for NATS", "url", where, "error", err)
		}
		waited = true
	})
	switch {
	case errors.Is(err, nats.ErrAuthorization):
		return nil, fmt.Errorf("NATS at %s refused the login: %w; check the URL's user and password, --creds or --nkey", where, err)
	case err != nil && o.Hidden && ctx.Err() == nil && passing(err):
		return nil, errors.New("toolberth does not answer, and may be stopping; see `toolberth service status`")
	case err != nil:
		return nil, fmt.Errorf("connecting to NATS at %s: %w", where, err)
	case waited:
		o.Logger.Info("connected to NATS", "url", Redact(nc.ConnectedUrl()))
	}
	return nc, nil
}

// passing reports whether a failure to connect may end without anyone changing
// this process's settings.
func passing(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return !untrusted && !errors.Is(err, nats.ErrAuthorization) && !errors.Is(err, nats.ErrAuthExpired) &&
		!errors.Is(err, nats.ErrSecureConnWanted) && !errors.Is(err, nats.ErrNkeyAndUser) && !isFileError(err)
}

func (o Options) natsOptions() ([]nats.Option, error) {
	leaving := new(atomic.Bool)
	options := append(logging(o.Logger, o.Hidden), nats.LameDuckModeHandler(leave(o.Logger, leaving)),
		nats.Name(o.Name), nats.Timeout(silence), nats.SetCustomDialer(dialer{o.Locate, leaving}),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait, 4*reconnectWait),
		// The pings only give a quiet link something to say: it is [link] that judges.
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(120),
	)
	if o.Password != "" {
		options = append(options, nats.UserInfo(o.User, o.Password))
	} else if o.User != "" {
		options = append(options, nats.Token(o.User))
	}
	if o.Creds != "" {
		options = append(options, nats.UserCredentials(o.Creds))
	}
	if o.NKey != "" {
		option, err := nats.NkeyOptionFromSeed(o.NKey)
		if err != nil {
			return nil, fmt.Errorf("reading --nkey: %w", err)
		}
		options = append(options, option)
	}
	if (o.Cert == "") != (o.Key == "") {
		return nil, errors.New("a NATS client certificate needs both --tlscert and --tlskey")
	} else if o.Cert != "" {
		options = append(options, nats.ClientCert(o.Cert, o.Key))
	}
	if o.CA != "" {
		options = append(options, nats.RootCAs(o.CA))
	}
	if o.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(o.InboxPrefix))
	}
	if o.TLSFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	// Options read their files when applied, and a bad file is not worth waiting for.
	trial := nats.GetDefaultOptions()
	for _, option := range options {
		if err := option(&trial); err != nil {
			return nil, fmt.Errorf("reading the NATS login's files: %w", err)
		}
	}
	return options, nil
}

// leave returns the handler of a node's lame-duck notice.
func leave(log *slog.Logger, leaving *atomic.Bool) nats.ConnHandler {
	return func(nc *nats.Conn) {
		log.Info("this NATS node is shutting down; moving to another", "url", Redact(nc.ConnectedUrl()))
		err := rpc.Move(nc, func() error {
			leaving.Store(true)
			defer leaving.Store(false)
			return nc.ForceReconnect()
		})
		if err != nil {
			log.Warn("could not move to another NATS node", "error", err)
		}
	}
}

// Logging returns the options that send a connection's news to a log.
func Logging(log *slog.Logger) []nats.Option { return logging(log, false) }

func logging(log *slog.Logger, hidden bool) []nats.Option {
	// The client runs these one at a time.
	var down time.Time
	var lastError string
	return []nats.Option{
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			if !down.IsZero() {
				return
			}
			down = time.Now()
			if hidden {
				log.Warn("toolberth has stopped; waiting for it")
			} else if err != nil { // or else it left on purpose
				log.Warn("lost NATS; reconnecting", "error", err)
			}
		}),
		nats.ReconnectHandler(func(nc *nats.Conn) {
			after := time.Since(down).Round(time.Millisecond).String()
			if hidden {
				log.Info("toolberth is back", "after", after)
			} else {
				log.Info("NATS is back", "url", Redact(nc.ConnectedUrl()), "after", after)
			}
			down, lastError = time.Time{}, ""
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if err.Error() != lastError {
				lastError = err.Error()
				log.Warn("NATS reported an error", "error", err)
			}
		}),
	}
}

const malformed = "(malformed)"

// Redact returns a list of NATS URLs with no user, password or token.
func Redact(urls string) string {
	var shown []string
	for one := range strings.SplitSeq(urls, ",") {
		if one = strings.TrimSpace(one); one == "" {
			continue
		} else if !strings.Contains(one, "://") {
			// After a comma, this may be the rest of a password.
			if len(shown) > 0 && strings.Contains(one, "@") {
				return malformed
			}
			one = "nats://" + one
		}
		// An unescaped "/", "?" or "#" in a password moves part of it into the host.
		u, err := url.Parse(one)
		if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
			return malformed
		}
		shown = append(shown, u.Scheme+"://"+u.Host)
	}
	return strings.Join(shown, ",")
}
