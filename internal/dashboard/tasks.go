package dashboard

import (
	"cmp"
	"context"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
)

// maxTasks is how many of a viewer's tasks the page lists.
const maxTasks = 200

// task is one of the viewer's own tasks, as text.
type task struct {
	ID        string           `json:"id"`
	Server    string           `json:"server"`
	Name      string           `json:"name"`
	Label     string           `json:"label,omitempty"`
	State     events.TaskState `json:"state"`
	Over      bool             `json:"over,omitempty"`
	Version   uint64           `json:"version"`
	Created   string           `json:"created"`
	Expires   string           `json:"expires,omitempty"`
	Message   string           `json:"message,omitempty"`
	ToolError bool             `json:"toolError,omitempty"`
	Error     string           `json:"error,omitempty"`
	// Text and JSON are its result, which a list leaves out.
	Text string `json:"text,omitempty"`
	JSON string `json:"json,omitempty"`
}

func (v viewer) task(t events.Task) task {
	shown := task{
		ID: t.ID, Server: t.Server, Name: clip(t.Name, maxLine), Label: t.Label, State: t.State, Over: t.State.Over(), Version: t.Version,
		Created: stamp(t.Created), Expires: stamp(t.Expires), ToolError: t.ToolError,
		Message: clip(cmp.Or(t.Message, gjson.Get(string(t.Progress), "message").Str), maxLine),
	}
	if t.Error != nil {
		shown.Error = v.Failure(t.Error).Error()
	}
	if result := (client.Result{JSON: []byte(t.Result)}); t.Result != "" {
		shown.Text, shown.JSON = clip(result.Text(), maxShown), clip(indent(result.JSON), maxShown)
	}
	return shown
}

// onTasks makes a handler of a function that asks about the viewer's own tasks.
func onTasks[T any](d *Dashboard, answer func(context.Context, viewer, client.Tasks, string) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*askTimeout)
		defer cancel()
		v := viewerOf(r)
		c, err := d.options.Clients(ctx, v.Tenant)
		if err != nil {
			fail(w, err)
			return
		}
		held := d.options.Budget.Reserve(budget.Owner{Tenant: v.Tenant, Caller: v.Name})
		defer held.Release()
		value, err := answer(held.Attach(ctx), v, c.Tasks(client.Caller{Assertion: v.Signed()}), r.URL.Query().Get("id"))
		if err != nil {
			fail(w, v.failure(err))
			return
		}
		reply(w, http.StatusOK, value)
	}
}

func listTasks(ctx context.Context, v viewer, own client.Tasks, _ string) ([]task, error) {
	all, err := own.List(ctx)
	list := []task{}
	for _, t := range all[:min(len(all), maxTasks)] {
		list = append(list, v.task(t))
	}
	return list, err
}

func getTask(ctx context.Context, v viewer, own client.Tasks, id string) (task, error) {
	t, err := own.Get(ctx, id)
	return v.task(t), err
}

func cancelTask(ctx context.Context, v viewer, own client.Tasks, id string) (task, error) {
	t, err := own.Cancel(ctx, id)
	return v.task(t), err
}
