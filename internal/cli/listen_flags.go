package cli

import (
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/netaddr"
	"github.com/toolberth/toolberth/internal/node"
)

const defaultListen = "127.0.0.1:8722"

// listenFlags describe the HTTP listener.
type listenFlags struct {
	given     node.ListenOptions
	publicURL string
}

func (l *listenFlags) add(cmd *cobra.Command, fallback string) {
	flags, o := cmd.Flags(), &l.given
	flags.StringVar(&o.Addr, "listen", fallback, "`address` of the HTTP listener; port 0 picks a free one")
	flags.BoolVar(&o.NoAuth, "no-auth", false, "ask for no token on the HTTP listener (loopback only)")
	flags.StringSliceVar(&o.Hosts, "allow-host", nil, "`globs` of the host names to answer to, besides localhost and IP addresses")
	flags.StringSliceVar(&o.Origins, "allow-origin", nil, "`globs` of the origins whose web pages may call the listener")
	flags.StringVar(&o.CertFile, "tls-cert", "", "certificate `file`, to serve HTTPS")
	flags.StringVar(&o.KeyFile, "tls-key", "", "key `file` of --tls-cert")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
}

// addSignIn adds the flags that only a gateway's listener has.
func (l *listenFlags) addSignIn(cmd *cobra.Command) {
	cmd.Flags().StringVar(&l.publicURL, "public-url", "", "`URL` at which clients and browsers reach the gateways; on loopback, the listener's own by default")
	cmd.Flags().StringVar(&l.given.SignInFile, "sign-in", "", "`file` that names an OIDC provider, and which of its claims give which rights")
	cmd.Flags().BoolVar(&l.given.NoClientDocuments, "no-client-documents", false, "have OAuth clients register, for a gateway that cannot fetch their metadata from the internet")
}

// options refuses what is wrong before anything has been opened.
func (l *listenFlags) options() (*node.ListenOptions, error) {
	o := l.given
	host, err := listenHost("--listen", o.Addr, defaultListen)
	if err != nil {
		return nil, err
	}
	if o.NoAuth && !netaddr.IsLoopback(host) {
		return nil, usagef("--no-auth is refused on %s, which is not a loopback address; listen on 127.0.0.1, or give clients a token from `toolberth token create`", o.Addr)
	}
	if err := (access.Site{Hosts: o.Hosts, Origins: o.Origins}).Check(); err != nil {
		return nil, usagef("%w", err)
	}
	if l.publicURL != "" {
		if o.PublicURL, err = access.ParsePublicURL(l.publicURL); err != nil {
			return nil, usagef("--public-url %w", err)
		}
	}
	return &o, nil
}

// listenHost returns the host of a flag's address.
func listenHost(flag, addr, example string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", usagef("%s %q is not a host and a port, such as %s", flag, addr, example)
	}
	return host, nil
}
