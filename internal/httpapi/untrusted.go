package httpapi

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rules"
)

// Entry is one server of a config file.
type Entry map[string]events.Raw

// A token is not the fleet key, so what it registers must not have toolberth read a file or
// a variable, run a command, or dial a private address. These lists have the settings that
// are known not to. A setting that is added later is refused until it is put here.
const (
	limitKeys = `connectTimeout probeTimeout pageTimeout listTimeout maxPages maxListingBytes backoffMin backoffMax
		backoffReset cooldown pollInterval streamPollInterval emptyPollInterval refreshWait connectionWait callTimeout
		maxCallTime maxRequestBytes maxResultBytes concurrency queue maxInstances idleTimeout history`
	viewKeys = `includeTools excludeTools renameTools describeTools staleFor spillOver`
	// entryKeys are those of an [Entry].
	entryKeys = `type url headers command args env cwd sandbox description disabled enabled timeout placement exclusive sharing start
		replicas tasks drift retryTools auditPayloads interactive roots protocolVersion oauth forwardHeaders
		credentials personalKeys rules approvals ` + viewKeys + " " + limitKeys
)

// specKeys has the members of each object in a spec's JSON, by its path.
var specKeys = map[string]string{
	"":                  `name endpoint secretFiles disabled invalid view limits placement exclusive sharing start replicas tasks hold retryTools auditPayloads approvals login credentials forwardHeaders rules`,
	"endpoint":          `transport command args env dir url headers protocol roots interactive noSampling tls oauth secrets sandbox`,
	"endpoint.sandbox":  `read write denyRead denyWrite network`,
	"endpoint.tls":      `ca cert key`, // PEM text, where an entry has paths
	"endpoint.oauth":    `clientCredentials clientId clientSecret scopes tokenUrl callbackPort strict`,
	"login":             `redirectUri authorizationParams`,
	"credentials":       `keys`,
	"approvals":         `timeout webhook`,
	"approvals.webhook": `url secret`,
	"view":              viewKeys,
	"limits":            limitKeys,
}

func errNotTaken(server, setting string) error {
	return badRequest("server %q has %.100q, which the HTTP API does not take; if it is meant, register the server with the fleet key", server, setting)
}

// readEntry reads an entry as it is written: ${NAME} is those characters.
func readEntry(name string, entry Entry) (events.Spec, error) {
	taken := strings.Fields(entryKeys)
	for _, key := range slices.Sorted(maps.Keys(entry)) {
		if !slices.Contains(taken, key) {
			return events.Spec{}, errNotTaken(name, key)
		}
	}
	// Zed's form of a command is an object, whose members count as the entry's own.
	if gjson.Parse(string(entry["command"])).IsObject() {
		return events.Spec{}, badRequest(`the "command" of server %q must be a string`, name)
	}
	text, err := json.Marshal(entry)
	return config.Entry(name, text, "/", config.Options{Literal: true}).Spec, err
}

// confine refuses a spec that asks for too much, and puts its URLs under the address guard.
func confine(spec *events.Spec, allowStdio bool) error {
	if err := events.CheckName(spec.Name); err != nil {
		return badRequest("a server's name cannot be used: %v", err)
	} else if spec.Sharing == events.PerProject {
		return errNotTaken(spec.Name, "sharing: project")
	}
	for label := range spec.Placement {
		if _, reserved := registry.NeededFeature(label); reserved {
			return errNotTaken(spec.Name, "placement."+label)
		}
	}
	plain, _ := json.Marshal(spec) // plain data always encodes
	if setting := firstUnlisted(gjson.ParseBytes(plain), ""); setting != "" {
		return errNotTaken(spec.Name, strings.TrimPrefix(setting, "endpoint."))
	}
	for name, limit := range gjson.GetBytes(plain, "limits").ForEach {
		if strings.HasPrefix(limit.String(), "-") || limit.Num > math.MaxInt32 {
			return badRequest("the %s of server %q is out of range", name.Str, spec.Name)
		}
	}
	if err := rules.Check(spec); err != nil && spec.Invalid == "" {
		spec.Invalid = err.Error()
	}
	if spec.Endpoint.Command != "" && !allowStdio {
		return errNoStdio("server " + strconv.Quote(spec.Name) + " is a command")
	}
	spec.Endpoint.Guarded = spec.Endpoint.URL != ""
	if a := spec.Approvals; a != nil && a.Webhook != nil {
		a.Webhook.Guarded = true
	}
	return nil
}

func errNoStdio(what string) error {
	return events.Errorf(events.Denied, "%s, which the HTTP API takes only if the gateway was started with --allow-api-stdio", what)
}

// firstUnlisted returns the path of a member of a spec's object that specKeys lacks, or "".
func firstUnlisted(object gjson.Result, path string) string {
	listed := strings.Fields(specKeys[path])
	for key, value := range object.ForEach {
		member := strings.TrimPrefix(path+"."+key.Str, ".")
		if !slices.Contains(listed, key.Str) {
			return member
		} else if specKeys[member] == "" {
			continue
		} else if inner := firstUnlisted(value, member); inner != "" {
			return inner
		}
	}
	return ""
}

func whyInvalid(spec events.Spec) string { return registry.Admit(spec, 0).Invalid }
