package gateway

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/mcpwire"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxListenedTasks bounds the tasks of one listen stream. Each keeps a request waiting at a worker.
const maxListenedTasks = 32

// tasksAmong returns those of the IDs that a listen stream can tell of. The client must
// poll for the others.
func tasksAmong(r *request, ids []gjson.Result) (found []string) {
	if len(ids) == 0 {
		return nil
	}
	tasks, err := r.tasks().List(r.ctx)
	if err != nil {
		return nil
	}
	shown := map[string]bool{}
	for _, t := range tasks {
		_, shown[t.ID] = r.view.TargetOf(t)
	}
	for _, id := range ids {
		if shown[id.Str] && len(found) < maxListenedTasks && !slices.Contains(found, id.Str) {
			found = append(found, id.Str)
		}
	}
	return found
}

// tellTask sends a task as it stands, and then each change until it is over.
func tellTask(ctx context.Context, r *request, id string, room *budget.Budget) error {
	held := r.reserve(room) // the stream's own would keep each result counted for as long as it lasts
	defer held.Release()
	ctx = held.Attach(ctx)
	meta := `"_meta":` + rawjson.Object(rawjson.Set(mcpwire.MetaSubscription, r.id))
	for task := (events.Task{}); !task.State.Over(); {
		var err error
		if task, err = r.tasks().Next(ctx, id, task.Version); err != nil {
			return err
		}
		to, _ := r.view.TargetOf(task)
		if err := r.out.send(mcpwire.NotificationOf(mcpwire.NotifyTask, detailedTask(r, shownTask{task, to}, meta).parts)); err != nil {
			return err
		}
	}
	return nil
}
