package bridge

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// replayID starts the ID of a request that the bridge sends, whose answer is not the client's.
const replayID = `"toolberth-replay-`

func isReplayID(id string) bool { return strings.HasPrefix(id, replayID) }

// listChanges has each list's notification, with what subscriptions/listen asks for it by.
var listChanges = [...]struct{ method, filter string }{
	{mcpwire.NotifyToolsChanged, "toolsListChanged"},
	{mcpwire.NotifyPromptsChanged, "promptsListChanged"},
	{mcpwire.NotifyResourcesChanged, "resourcesListChanged"},
}

// standing has the params of the requests that still hold after their answer, and so must
// be made of a new serve. The gateway bounds how many it accepts.
type standing struct {
	initialize, logLevel string
	subscriptions        map[string]string  // by URI
	listens              map[string]*listen // by ID
}

type listen struct {
	params       string
	acknowledged bool
}

func newStanding() standing {
	return standing{subscriptions: map[string]string{}, listens: map[string]*listen{}}
}

func stands(method string) bool {
	switch method {
	case mcpwire.MethodInitialize, mcpwire.MethodSetLevel, mcpwire.MethodSubscribe, mcpwire.MethodUnsubscribe:
		return true
	}
	return false
}

// accept takes a request that has succeeded.
func (s *standing) accept(r request) {
	switch r.method {
	case mcpwire.MethodInitialize:
		s.initialize = r.params
	case mcpwire.MethodSetLevel:
		s.logLevel = r.params
	case mcpwire.MethodSubscribe:
		s.subscriptions[gjson.Get(r.params, "uri").Str] = r.params
	case mcpwire.MethodUnsubscribe:
		delete(s.subscriptions, gjson.Get(r.params, "uri").Str)
	}
}

// acknowledge takes the acknowledgement of a listen, and reports whether it is the first.
func (s *standing) acknowledge(params []byte) bool {
	l := s.listens[rawjson.Get(rawjson.View(params).Get("_meta"), mcpwire.MetaSubscription).Raw]
	if l == nil {
		return true
	}
	first := !l.acknowledged
	l.acknowledged = true
	return first
}

// replay returns the requests for a new serve, and the notifications for the client, whose
// lists may have changed in between.
func (s *standing) replay() (requests, notifications []mcpwire.Outgoing) {
	ask := func(method, params string) {
		requests = append(requests, mcpwire.Request(fmt.Sprintf(`%s%d"`, replayID, len(requests)), method, params))
	}
	if s.initialize != "" {
		ask(mcpwire.MethodInitialize, s.initialize)
		requests = append(requests, mcpwire.Initialized)
		for _, change := range listChanges {
			notifications = append(notifications, mcpwire.Notification(change.method, ""))
		}
	}
	if s.logLevel != "" {
		ask(mcpwire.MethodSetLevel, s.logLevel)
	}
	for _, params := range s.subscriptions {
		ask(mcpwire.MethodSubscribe, params)
	}
	for id, l := range s.listens {
		requests = append(requests, mcpwire.Request(id, mcpwire.MethodListen, l.params))
		tag := rawjson.Object(rawjson.Set("_meta", rawjson.Object(rawjson.Set(mcpwire.MetaSubscription, id))))
		for _, change := range listChanges {
			if l.acknowledged && gjson.Get(l.params, "notifications."+change.filter).Bool() {
				notifications = append(notifications, mcpwire.Notification(change.method, tag))
			}
		}
	}
	return requests, notifications
}
