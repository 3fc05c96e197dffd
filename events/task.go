package events

import "time"

// TaskState is where a task stands.
type TaskState string

// The states of a task. It never leaves the last three.
const (
	// TaskAwaitingApproval is held by a rule, and is sent only if a person allows it.
	TaskAwaitingApproval TaskState = "awaiting-approval"
	// TaskQueued has not been sent to its server.
	TaskQueued  TaskState = "queued"
	TaskWorking TaskState = "working"
	// TaskInputRequired waits for answers to its questions.
	TaskInputRequired TaskState = "input-required"
	// TaskCompleted has a result, which a tool may have marked as an error.
	TaskCompleted TaskState = "completed"
	// TaskFailed and TaskCancelled have an error, which says whether the call may have run.
	TaskFailed    TaskState = "failed"
	TaskCancelled TaskState = "cancelled"
)

// Over reports whether a task in this state has its outcome.
func (s TaskState) Over() bool { return s == TaskCompleted || s == TaskFailed || s == TaskCancelled }

// Event returns the type of the event that tells of a task's reaching this state, such as
// "task.completed". The dot gives it a subject that no reader takes for a server's own event.
func (s TaskState) Event() Type { return Type("task." + s) }

// Task is a call that outlives its caller, as that caller sees it at one moment.
type Task struct {
	ID     string `json:"id"`
	Server string `json:"server"`
	Method string `json:"method"`
	// Name is that of the tool or the prompt, or the resource's URI.
	Name string `json:"name"`
	// Label is the caller's own note.
	Label string `json:"label,omitempty"`

	State TaskState `json:"state"`
	// Version rises with each change, of progress too.
	Version uint64    `json:"version"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// TTL is how long the task is kept once it is over. Expires is zero until then.
	TTL     Duration  `json:"ttl"`
	Expires time.Time `json:"expires,omitzero"`

	// Progress has the params of the latest progress report, and Message the latest
	// words of a server that runs the call as a task of its own.
	Progress Raw    `json:"progress,omitempty"`
	Message  string `json:"message,omitempty"`
	// Questions has those that await an answer, under keys that the task never uses again.
	Questions map[string]Question `json:"questions,omitempty"`
	// Decision is set once an admin has allowed or denied a call that was held.
	Decision *Decision `json:"decision,omitempty"`

	// Result is the MCP result exactly as the server wrote it. ToolError repeats its isError.
	Result    Raw  `json:"result,omitempty"`
	ToolError bool `json:"toolError,omitempty"`
	// StateLost is set on the first result after a stdio server was restarted.
	StateLost bool   `json:"stateLost,omitempty"`
	Error     *Error `json:"error,omitempty"`
}

// Question is an elicitation or a sampling request that a server made during a task.
type Question struct {
	Method string `json:"method"`
	Params Raw    `json:"params"`
}

// Answer is the MCP result for a [Question], or the JSON-RPC error that refuses it.
type Answer struct {
	Result Raw `json:"result,omitempty"`
	Error  Raw `json:"error,omitempty"`
}
