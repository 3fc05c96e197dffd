package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/toolberth/toolberth/internal/httpapi/remote"
)

// TOOLBERTH_URL is not among these: `toolberth env` sets it in shells that use NATS.
const urlVariable, tokenVariable = "TOOLBERTH_API_URL", "TOOLBERTH_TOKEN"

// apiFlags are the global flags that have a command use the HTTP API.
type apiFlags struct {
	url, token string
	// urlFrom is the flag or the variable that gave the URL.
	urlFrom string
	// tenantGiven says that --tenant is not just its default, and so must be the token's.
	tenantGiven bool
}

func (a *apiFlags) add(flags *pflag.FlagSet) {
	flags.StringVar(&a.url, "url", "", "`URL` of a gateway, whose HTTP API to use in place of NATS ($"+urlVariable+")")
	flags.StringVar(&a.token, "token", "", "`token` for --url ($"+tokenVariable+")")
}

// resolve takes the variables unless a flag names another way to the fleet, or the
// command runs a part of one.
func (a *apiFlags) resolve(cmd *cobra.Command) error {
	global, top := cmd.Root().PersistentFlags(), cmd
	for top.HasParent() && top.Parent().HasParent() {
		top = top.Parent()
	}
	runs, otherWay := top.GroupID == "Run", global.Changed("nats") || global.Changed("data")
	a.urlFrom, a.tenantGiven = "--url", global.Changed("tenant") || os.Getenv("TOOLBERTH_TENANT") != ""
	switch given := global.Changed("url"); {
	case given && runs:
		return a.errNeedsFleet()
	case given && otherWay:
		return errors.New("--url cannot go with --nats or --data, which name another way to the fleet")
	case given && a.url == "":
		return errors.New("--url is empty")
	case !given && !runs && !otherWay:
		a.url, a.urlFrom = os.Getenv(urlVariable), urlVariable
	}
	if a.url == "" {
		if global.Changed("token") {
			return errors.New("--token needs --url")
		}
		return nil
	}
	if u, err := url.Parse(a.url); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return fmt.Errorf("%s must be a gateway's URL, such as https://mcp.example.com, with no user or query", a.urlFrom)
	}
	a.token = strings.TrimSpace(cmp.Or(a.token, os.Getenv(tokenVariable)))
	return nil
}

func (a *apiFlags) errNeedsFleet() error {
	return usagef("this command cannot work through the HTTP API: it needs NATS and the fleet key, so run it without %s", a.urlFrom)
}

func (conn connector) overHTTP() bool { return conn.flags.url != "" }

// withAPI runs a command on the gateway of --url, in the tenant of --token.
func (conn connector) withAPI(ctx context.Context, run func(*remote.Client) error) error {
	dialling, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	api, err := remote.Dial(dialling, conn.flags.url, conn.flags.token)
	switch {
	case err != nil && conn.flags.token == "":
		return fmt.Errorf("%w\nNo token was given: use --token, or set %s", err, tokenVariable)
	case err != nil:
		return err
	case conn.flags.tenantGiven && api.Me.Tenant != conn.tenant():
		return usagef("the token is of tenant %q, and cannot reach tenant %q", api.Me.Tenant, conn.tenant())
	}
	conn.flags.tenant = api.Me.Tenant
	return run(api)
}
