package mcpwire

import (
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The protocol has two eras. A legacy client opens a session with initialize. A
// modern one has no session, and describes itself in each request's _meta.
const (
	LatestLegacy = "2025-11-25"
	FirstModern  = "2026-07-28"
)

// Versions has the protocol versions that toolberth speaks, newest first.
var Versions = mcp.SupportedProtocolVersions()

var versionForm = regexp.MustCompile(`^\d{4}-\d\d-\d\d$`)

// IsVersion reports whether text has the form of a protocol version, known or not.
func IsVersion(text string) bool { return versionForm.MatchString(text) }

// IsModern reports whether a version, known or not, is of the modern era.
func IsModern(version string) bool { return version >= FirstModern }

// IsLegacy reports whether version is one of the legacy [Versions].
func IsLegacy(version string) bool { return !IsModern(version) && slices.Contains(Versions, version) }

// The requests that a client sends.
const (
	MethodInitialize    = "initialize"
	MethodDiscover      = "server/discover"
	MethodPing          = "ping"
	MethodCallTool      = "tools/call"
	MethodGetPrompt     = "prompts/get"
	MethodReadResource  = "resources/read"
	MethodComplete      = "completion/complete"
	MethodListTools     = "tools/list"
	MethodListPrompts   = "prompts/list"
	MethodListResources = "resources/list"
	MethodListTemplates = "resources/templates/list"
	MethodSubscribe     = "resources/subscribe"
	MethodUnsubscribe   = "resources/unsubscribe"
	MethodListen        = "subscriptions/listen"
	MethodSetLevel      = "logging/setLevel"
)

// The requests that a server sends, besides ping.
const (
	MethodElicit    = "elicitation/create"
	MethodSample    = "sampling/createMessage"
	MethodListRoots = "roots/list"
)

// The notifications.
const (
	NotifyInitialized      = "notifications/initialized"
	NotifyCancelled        = "notifications/cancelled"
	NotifyProgress         = "notifications/progress"
	NotifyLog              = "notifications/message"
	NotifyAcknowledged     = "notifications/subscriptions/acknowledged"
	NotifyResourceUpdated  = "notifications/resources/updated"
	NotifyToolsChanged     = "notifications/tools/list_changed"
	NotifyPromptsChanged   = "notifications/prompts/list_changed"
	NotifyResourcesChanged = "notifications/resources/list_changed"
)

// IsListChanged reports whether a method announces a change to a list of any kind.
func IsListChanged(method string) bool {
	return strings.HasPrefix(method, "notifications/") && strings.HasSuffix(method, "/list_changed")
}

// NameKey returns the key under which a method's params name a tool, prompt or
// resource, or "" if the method is not for one of those.
func NameKey(method string) string {
	switch method {
	case MethodCallTool, MethodGetPrompt:
		return "name"
	case MethodReadResource:
		return "uri"
	}
	return ""
}

// The protocol's keys in _meta. They have dots, so look them up with rawjson.Get.
const (
	MetaProgressToken = "progressToken"
	MetaVersion       = mcp.MetaKeyProtocolVersion
	MetaClientInfo    = mcp.MetaKeyClientInfo
	MetaCapabilities  = mcp.MetaKeyClientCapabilities
	MetaServerInfo    = mcp.MetaKeyServerInfo
	MetaSubscription  = mcp.MetaKeySubscriptionID
	MetaLogLevel      = mcp.MetaKeyLogLevel //nolint:staticcheck // logging is deprecated, but servers use it
)

// LogLevels has the levels of log messages, least severe first.
var LogLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}
