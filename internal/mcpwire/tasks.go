package mcpwire

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Tasks have two forms. A legacy client asks for one with params.task, and fetches its
// result with tasks/result. A modern client declares [TasksExtension], the server decides,
// and tasks/get has the result and the questions.
const (
	TasksExtension = "io.modelcontextprotocol/tasks"
	// MetaRelatedTask names, in the legacy form, the task that a message is about.
	MetaRelatedTask = "io.modelcontextprotocol/related-task"

	MethodGetTask    = "tasks/get"
	MethodCancelTask = "tasks/cancel"
	MethodTaskResult = "tasks/result" // legacy
	MethodListTasks  = "tasks/list"   // legacy
	MethodUpdateTask = "tasks/update" // modern

	NotifyTaskStatus = "notifications/tasks/status" // legacy
	NotifyTask       = "notifications/tasks"        // modern
)

// The statuses of a task.
const (
	TaskWorking       = "working"
	TaskInputRequired = "input_required"
	TaskCompleted     = "completed"
	TaskFailed        = "failed"
	TaskCancelled     = "cancelled"
)

// Two values of a legacy tool's execution.taskSupport. Any other means no tasks.
const (
	TaskOptional = "optional"
	TaskRequired = "required"
)

// The paths of the two forms in a client's or server's capabilities.
const (
	LegacyTasksPath = "tasks.requests.tools.call"
	ModernTasksPath = `extensions.io\.modelcontextprotocol/tasks`
)

// TasksDeclared is the extensions of a modern client that takes tasks.
const TasksDeclared = `{"` + TasksExtension + `":{}}`

// DecliningTasks returns the capabilities of a caller for whom a worker must not declare
// the extension. The server then answers as it would that caller.
func DecliningTasks(capabilities []byte) []byte {
	return rawjson.AppendWith(nil, rawjson.View(capabilities), rawjson.Set("extensions", `{"`+TasksExtension+`":false}`))
}

// TaskSupport returns a tool's execution.taskSupport.
func TaskSupport(tool gjson.Result) string { return tool.Get("execution.taskSupport").Str }

// RelatedTask returns the ID of the task that params or a result are about, or "".
func RelatedTask(object gjson.Result) string {
	return rawjson.Get(object.Get("_meta"), MetaRelatedTask).Get("taskId").Str
}

// WithRelatedTask returns params or a result that are about the task with that ID.
func WithRelatedTask(object gjson.Result, id string) string {
	related := rawjson.Set(MetaRelatedTask, rawjson.Object(rawjson.Set("taskId", rawjson.Quote(id))))
	return rawjson.With(object, rawjson.Set("_meta", rawjson.With(object.Get("_meta"), related)))
}

// WithoutRelatedTask undoes [WithRelatedTask], as a task's ID holds for one hop.
func WithoutRelatedTask(raw []byte) []byte {
	object := rawjson.View(raw)
	if RelatedTask(object) == "" {
		return raw
	}
	meta := rawjson.With(object.Get("_meta"), rawjson.Remove(MetaRelatedTask))
	if strings.Trim(meta, "{} \t\r\n") == "" {
		meta = ""
	}
	return rawjson.AppendWith(nil, object, rawjson.Set("_meta", meta))
}

// namesTask reports whether a modern method repeats params.taskId in Mcp-Name.
func namesTask(method string) bool {
	return method == MethodGetTask || method == MethodUpdateTask || method == MethodCancelTask
}
