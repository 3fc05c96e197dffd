package upstream

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// profile is what a server says about itself.
type profile struct {
	capabilities, serverInfo, instructions string
	at                                     time.Time
	// announces says whether changes are notified; it is tools that matter most.
	announces bool
	// tasks says whether it makes tasks of calls, in its era's form.
	tasks bool
}

// newProfile reads the result of initialize or of server/discover.
func newProfile(result, serverInfo gjson.Result) *profile {
	p := &profile{
		capabilities: objectText(result.Get("capabilities")), serverInfo: objectText(serverInfo),
		instructions: strings.Clone(result.Get("instructions").Str), at: time.Now(),
	}
	p.announces = p.declares("tools.listChanged") ||
		!p.declares("tools") && (p.declares("prompts.listChanged") || p.declares("resources.listChanged"))
	p.tasks = p.declares(mcpwire.LegacyTasksPath)
	return p
}

func discoveredProfile(raw []byte) *profile {
	result := rawjson.View(raw)
	info := rawjson.Get(result.Get("_meta"), mcpwire.MetaServerInfo)
	if !info.Exists() {
		info = result.Get("serverInfo")
	}
	p := newProfile(result, info)
	p.tasks = p.declares(mcpwire.ModernTasksPath)
	return p
}

func (p *profile) declares(capability string) bool {
	v := gjson.Get(p.capabilities, capability)
	return v.Type != gjson.Null && v.Type != gjson.False
}

// objectText returns a copy of v's JSON if it is an object, and otherwise "".
func objectText(v gjson.Result) string {
	if !v.IsObject() {
		return ""
	}
	return strings.Clone(v.Raw)
}
