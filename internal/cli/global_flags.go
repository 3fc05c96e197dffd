package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/node/natsdial"
	"github.com/toolberth/toolberth/internal/seal"
	"github.com/toolberth/toolberth/internal/store"
)

// globalFlags are the flags that every command takes.
type globalFlags struct {
	data, tenant, namespace   string
	keyFile, logLevel, domain string
	nats                      natsdial.Options
	apiFlags

	// envKey is TOOLBERTH_KEY.
	envKey string
	// variables has, for each flag, the variable that stands in for it.
	variables map[string]string
}

func (g *globalFlags) add(root *cobra.Command) {
	g.variables = map[string]string{}
	flags := root.PersistentFlags()
	add := func(value *string, name, variable, fallback, usage string) {
		flags.StringVar(value, name, fallback, usage+" ($"+variable+")")
		g.variables[name] = variable
	}
	add(&g.data, "data", "TOOLBERTH_DATA", "", "data `folder` of serve; by default the user's state folder")
	add(&g.nats.URL, "nats", "NATS_URL", "", "`URL` of an outside NATS, or several with commas")
	g.apiFlags.add(flags)
	add(&g.tenant, "tenant", "TOOLBERTH_TENANT", events.DefaultTenant, "`name` of the tenant")
	add(&g.namespace, "namespace", "TOOLBERTH_NAMESPACE", string(events.DefaultNamespace), "first `word` of the fleet's subjects and streams")
	add(&g.domain, "js-domain", "TOOLBERTH_JS_DOMAIN", "", "JetStream `domain` that has the store, from behind a leaf node")
	add(&g.keyFile, "key-file", "TOOLBERTH_KEY_FILE", "", "`file` with the fleet key, in place of $TOOLBERTH_KEY")
	add(&g.logLevel, "log-level", "TOOLBERTH_LOG_LEVEL", "info", "`level` of logs: debug, info, warn or error")
	add(&g.nats.User, "user", "NATS_USER", "", "NATS user `name`, or token")
	add(&g.nats.Password, "password", "NATS_PASSWORD", "", "NATS `password`")
	add(&g.nats.Creds, "creds", "NATS_CREDS", "", "NATS credentials `file`")
	add(&g.nats.NKey, "nkey", "NATS_NKEY", "", "NATS nkey seed `file`")
	add(&g.nats.Cert, "tlscert", "NATS_CERT", "", "NATS client certificate `file`")
	add(&g.nats.Key, "tlskey", "NATS_KEY", "", "NATS client key `file`")
	add(&g.nats.CA, "tlsca", "NATS_CA", "", "`file` of the CA that signed the NATS server's certificate")
	add(&g.nats.InboxPrefix, "inbox-prefix", "TOOLBERTH_INBOX_PREFIX", "", "`subject` under which NATS replies arrive, for a user with restricted permissions")
	flags.BoolVar(&g.nats.TLSFirst, "tlsfirst", false, "start TLS before the NATS server's greeting")
	flags.SortFlags = false
}

// resolve fills in from the environment what the flags left out. It comes
// after parsing so that help never shows a password as a default.
func (g *globalFlags) resolve(cmd *cobra.Command) error {
	flags := cmd.Root().PersistentFlags()
	for name, variable := range g.variables {
		if value := os.Getenv(variable); value != "" && !flags.Changed(name) {
			if err := flags.Lookup(name).Value.Set(value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	if err := g.apiFlags.resolve(cmd); err != nil {
		return err
	}
	g.envKey = os.Getenv("TOOLBERTH_KEY")
	if !flags.Changed("nats") && g.leftByEnv(cmd.Name() == "serve", flags.Changed("data")) {
		g.nats.URL = ""
		// A key that did not come from that folder is the user's own, and stays.
		if exported, err := embedded.ReadKey(os.Getenv("TOOLBERTH_DATA")); err == nil && exported == g.envKey {
			g.envKey = ""
		}
	}
	if err := events.CheckName(g.tenant); err != nil {
		return fmt.Errorf("--tenant: %w", err)
	}
	if err := access.CheckInbox(g.nats.InboxPrefix); err != nil && g.nats.InboxPrefix != "" {
		return fmt.Errorf("--inbox-prefix: %w", err)
	}
	if err := store.CheckDomain(g.domain); err != nil {
		return fmt.Errorf("--js-domain: %w", err)
	}
	if g.namespace == "" || events.Token(g.namespace) != g.namespace {
		return fmt.Errorf("--namespace %q may have only letters, digits, - and _", g.namespace)
	}
	return nil
}

// leftByEnv reports whether NATS_URL is what `toolberth env` left in the shell,
// and is not meant for this command: serve must not wait for the very server
// that it should start, and --data must not be overruled by another folder's.
func (g *globalFlags) leftByEnv(serving, dataGiven bool) bool {
	dir, _ := node.DataDir(g.data) // with no folder, no URL is its own
	own, exported := embedded.Owns(dir, g.nats.URL), embedded.Owns(os.Getenv("TOOLBERTH_DATA"), g.nats.URL)
	if serving {
		return own || exported
	}
	return dataGiven && exported && !own
}

// givenKey returns the fleet key of --key-file or TOOLBERTH_KEY, or "".
func (g *globalFlags) givenKey() (string, error) {
	key, from := g.envKey, "TOOLBERTH_KEY"
	if g.keyFile != "" {
		text, err := os.ReadFile(g.keyFile)
		if err != nil {
			return "", fmt.Errorf("reading --key-file: %w", err)
		}
		key, from = string(text), g.keyFile
	} else if key == "" {
		return "", nil
	}
	if _, err := seal.Parse(key); err != nil {
		return "", fmt.Errorf("%s: %w", from, err)
	}
	return strings.TrimSpace(key), nil
}

// fleetOptions returns the fleet that the flags name.
func (g *globalFlags) fleetOptions(log *slog.Logger) (node.FleetOptions, error) {
	if g.url != "" {
		return node.FleetOptions{}, g.errNeedsFleet()
	}
	if g.domain != "" && g.nats.URL == "" {
		return node.FleetOptions{}, usagef("--js-domain is for an outside NATS: give its URL with --nats")
	}
	key, err := g.givenKey()
	return node.FleetOptions{
		NATS: g.nats, DataDir: g.data, Key: key, KeyFile: g.keyFile, Namespace: g.namespace, Domain: g.domain,
		Tenant: g.tenant, Actor: actor(), Logger: log,
	}, err
}

// forgetFleet drops the outside NATS and the key, however they were given.
func (g *globalFlags) forgetFleet() { g.nats.URL, g.domain, g.envKey, g.keyFile = "", "", "", "" }

// actor names the person at the keyboard, for the audit stream.
func actor() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprintf("uid %d", os.Getuid()))
}
