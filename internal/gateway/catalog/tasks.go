package catalog

import (
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// taskSupport returns the change that tells clients that a tool may be called as a task,
// if it needs one. No tool requires that of them, as the worker waits for a server's task.
func taskSupport(tool string, marked bool) []rawjson.Member {
	definition := gjson.Parse(tool)
	if !marked && mcpwire.TaskSupport(definition) != mcpwire.TaskRequired {
		return nil
	}
	optional := rawjson.Set("taskSupport", rawjson.Quote(mcpwire.TaskOptional))
	return []rawjson.Member{rawjson.Set("execution", rawjson.With(definition.Get("execution"), optional))}
}

// TargetOf returns where a task's call went, and whether the view shows it. The server
// may be gone by now, and the tool too.
func (v View) TargetOf(t events.Task) (Target, bool) {
	to := Target{Server: t.Server, Name: t.Name}
	if e := v.tenant.servers.get(t.Server); e != nil {
		to.SpillOver = e.record.View.SpillOver
	}
	if v.Server == "" {
		to.URIPrefix = uriPrefix(t.Server)
	}
	return to, v.sees(t.Server) && (t.Method != mcpwire.MethodCallTool || v.shows(Tools, t.Server, t.Name))
}

// MarkedForTasks reports whether a tool's server has "tasks": true.
func (t Target) MarkedForTasks() bool { return t.entry.marked }

// MakesTasks reports whether a tool's server has tasks of its own.
func (t Target) MakesTasks() bool { return t.entry.ownTasks }

// MarkedForTasks reports whether any of the view's servers has "tasks": true.
func (v View) MarkedForTasks() bool {
	for s := range v.tenant.client.Snapshot().Servers() {
		if e := v.tenant.servers.get(s.Name()); e != nil && e.marked && v.sees(s.Name()) {
			return true
		}
	}
	return false
}
