package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/embedded"
	"github.com/toolberth/toolberth/internal/node/natsdial"
	"github.com/toolberth/toolberth/internal/seal"
)

// settings are the flags that every command takes.
type settings struct {
	data, tenant, namespace string
	keyFile, logLevel       string
	nats                    natsdial.Options

	// envKey is TOOLBERTH_KEY.
	envKey string
	// variables has, for each flag, the variable that stands in for it.
	variables map[string]string
}

func (s *settings) addGlobalFlags(root *cobra.Command) {
	s.variables = map[string]string{}
	flags := root.PersistentFlags()
	add := func(value *string, name, variable, fallback, usage string) {
		flags.StringVar(value, name, fallback, usage+" ($"+variable+")")
		s.variables[name] = variable
	}
	add(&s.data, "data", "TOOLBERTH_DATA", "", "data `folder` of serve; by default the user's state folder")
	add(&s.nats.URL, "nats", "NATS_URL", "", "`URL` of an outside NATS, or several with commas")
	add(&s.tenant, "tenant", "TOOLBERTH_TENANT", events.DefaultTenant, "`name` of the tenant")
	add(&s.namespace, "namespace", "TOOLBERTH_NAMESPACE", string(events.DefaultNamespace), "first `word` of the fleet's subjects and streams")
	add(&s.keyFile, "key-file", "TOOLBERTH_KEY_FILE", "", "`file` with the fleet key, in place of $TOOLBERTH_KEY")
	add(&s.logLevel, "log-level", "TOOLBERTH_LOG_LEVEL", "info", "`level` of logs: debug, info, warn or error")
	add(&s.nats.User, "user", "NATS_USER", "", "NATS user `name`, or token")
	add(&s.nats.Password, "password", "NATS_PASSWORD", "", "NATS `password`")
	add(&s.nats.Creds, "creds", "NATS_CREDS", "", "NATS credentials `file`")
	add(&s.nats.NKey, "nkey", "NATS_NKEY", "", "NATS nkey seed `file`")
	add(&s.nats.Cert, "tlscert", "NATS_CERT", "", "NATS client certificate `file`")
	add(&s.nats.Key, "tlskey", "NATS_KEY", "", "NATS client key `file`")
	add(&s.nats.CA, "tlsca", "NATS_CA", "", "`file` of the CA that signed the NATS server's certificate")
	add(&s.nats.InboxPrefix, "inbox-prefix", "TOOLBERTH_INBOX_PREFIX", "", "`subject` under which NATS replies arrive, for a user with restricted permissions")
	flags.BoolVar(&s.nats.TLSFirst, "tlsfirst", false, "start TLS before the NATS server's greeting")
	flags.SortFlags = false
}

// resolveSettings fills in from the environment what the flags left out. It comes
// after parsing so that help never shows a password as a default.
func (s *settings) resolveSettings(cmd *cobra.Command) error {
	flags := cmd.Root().PersistentFlags()
	for name, variable := range s.variables {
		if value := os.Getenv(variable); value != "" && !flags.Changed(name) {
			if err := flags.Lookup(name).Value.Set(value); err != nil {
				return fmt.Errorf("%s: %w", variable, err)
			}
		}
	}
	s.envKey = os.Getenv("TOOLBERTH_KEY")
	if !flags.Changed("nats") && s.leftByEnv(cmd.Name() == "serve", flags.Changed("data")) {
		s.nats.URL, s.envKey = "", ""
	}
	if err := events.CheckName(s.tenant); err != nil {
		return fmt.Errorf("--tenant: %w", err)
	}
	if err := access.CheckInbox(s.nats.InboxPrefix); err != nil && s.nats.InboxPrefix != "" {
		return fmt.Errorf("--inbox-prefix: %w", err)
	}
	if s.namespace == "" || events.Token(s.namespace) != s.namespace {
		return fmt.Errorf("--namespace %q may have only letters, digits, - and _", s.namespace)
	}
	return nil
}

// leftByEnv reports whether NATS_URL is what `toolberth env` left in the shell,
// and is not meant for this command: serve must not wait for the very server
// that it should start, and --data must not be overruled by another folder's.
func (s *settings) leftByEnv(serving, dataGiven bool) bool {
	dir, _ := s.dataDir() // with no folder, no URL is its own
	own, exported := embedded.Owns(dir, s.nats.URL), embedded.Owns(os.Getenv("TOOLBERTH_DATA"), s.nats.URL)
	if serving {
		return own || exported
	}
	return dataGiven && exported && !own
}

// dataDir returns the data folder's absolute path. The folder may not exist.
func (s *settings) dataDir() (string, error) {
	if s.data == "" {
		return embedded.DefaultDir()
	}
	return filepath.Abs(s.data)
}

// givenKey returns the fleet key of --key-file or TOOLBERTH_KEY, or "".
func (s *settings) givenKey() (string, error) {
	key, from := s.envKey, "TOOLBERTH_KEY"
	if s.keyFile != "" {
		text, err := os.ReadFile(s.keyFile)
		if err != nil {
			return "", fmt.Errorf("reading --key-file: %w", err)
		}
		key, from = string(text), s.keyFile
	} else if key == "" {
		return "", nil
	}
	if _, err := seal.Parse(key); err != nil {
		return "", fmt.Errorf("%s: %w", from, err)
	}
	return strings.TrimSpace(key), nil
}

// fleetKey returns the key that was given, or else the data folder's, or else "".
func (s *settings) fleetKey() (string, error) {
	key, err := s.givenKey()
	dir, noDir := s.dataDir()
	if key != "" || err != nil || noDir != nil {
		return key, err
	}
	if key, err = embedded.ReadKey(dir); errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return key, err
}

// actor names the person at the keyboard, for the audit stream.
func actor() string {
	if u, err := user.Current(); err == nil && u.Username != "" {
		return u.Username
	}
	return cmp.Or(os.Getenv("USER"), fmt.Sprintf("uid %d", os.Getuid()))
}
