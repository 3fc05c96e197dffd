// Package environ decides which variables a child inherits, which of those are secret
// or mere noise, and which it seems to need and does not get.
package environ

import (
	"runtime"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/glob"
)

// basic has globs, in upper case, of the variables that every child gets.
var basic = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE LC_* TZ TMPDIR TEMP TMP
	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
	DISPLAY WAYLAND_DISPLAY XAUTHORITY XDG_* DBUS_SESSION_BUS_ADDRESS DESKTOP_SESSION BROWSER PULSE_SERVER
	WSL_DISTRO_NAME WSL_INTEROP __CF_USER_TEXT_ENCODING
	APPDATA LOCALAPPDATA COMSPEC HOMEDRIVE HOMEPATH PATHEXT PROCESSOR_ARCHITECTURE
	PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROGRAMW6432 SYSTEMDRIVE SYSTEMROOT USERNAME USERPROFILE WINDIR`)

var (
	// own has globs of toolberth's own settings and of its login to NATS.
	own = strings.Fields(`TOOLBERTH_* NATS_URL NATS_USER NATS_PASSWORD NATS_TOKEN NATS_CREDS NATS_NKEY NATS_CERT NATS_KEY`)
	// ownSecrets are those whose values are held back under any other name too.
	ownSecrets = strings.Fields(`TOOLBERTH_KEY NATS_PASSWORD NATS_TOKEN`)
)

// Parse returns the variables of a list such as [os.Environ].
func Parse(pairs []string) map[string]string {
	variables := make(map[string]string, len(pairs))
	for _, pair := range pairs {
		if name, value, _ := strings.Cut(pair, "="); name != "" {
			variables[name] = value
		}
	}
	return variables
}

// Shared is [Parse] for variables that leave the process: it leaves out toolberth's own, but
// for the values of a config file's inputs.
func Shared(pairs []string) map[string]string {
	all := Parse(pairs)
	shared := Inherit(all, []string{"*"})
	for name, value := range all {
		if strings.HasPrefix(name, "TOOLBERTH_INPUT_") {
			shared[name] = value
		}
	}
	return shared
}

// Lookup finds a variable as this system would.
func Lookup(variables map[string]string, name string) (string, bool) {
	for other, value := range variables {
		if folded(other) == folded(name) {
			return value, true
		}
	}
	return "", false
}

// IsOwn reports whether a variable is toolberth's own, which no child inherits.
func IsOwn(name string) bool { return glob.Match(own, strings.ToUpper(name)) }

// Inherit returns the variables of parent that a child gets: the basic ones and those
// that the globs match, less toolberth's own.
func Inherit(parent map[string]string, globs []string) map[string]string {
	inherited := map[string]string{}
	for name, value := range parent {
		if passes(globs, name) && !holdsOwnSecret(parent, value) {
			inherited[name] = value
		}
	}
	return inherited
}

func passes(globs []string, name string) bool {
	return !IsOwn(name) && (glob.Match(basic, strings.ToUpper(name)) || slices.ContainsFunc(globs, func(g string) bool {
		return glob.Match([]string{folded(g)}, folded(name))
	}))
}

// folded returns a name as this system compares it.
func folded(name string) string {
	if runtime.GOOS == "windows" {
		return strings.ToUpper(name)
	}
	return name
}

func holdsOwnSecret(parent map[string]string, value string) bool {
	const shortest = 12 // or a password such as "admin" would take USER and HOME with it
	return ownToken.MatchString(value) || slices.ContainsFunc(ownSecrets, func(name string) bool {
		secret := strings.TrimSpace(parent[name])
		return len(secret) >= shortest && strings.Contains(value, secret)
	})
}
