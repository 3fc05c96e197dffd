package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/cli/display"
)

// callerTasks are one caller's tasks, as [client.Tasks] has them.
type callerTasks interface {
	List(ctx context.Context) ([]events.Task, error)
	Get(ctx context.Context, id string) (events.Task, error)
	Wait(ctx context.Context, id string, onChange func(events.Task)) (events.Task, error)
	Cancel(ctx context.Context, id string) (events.Task, error)
}

// onTasks runs a command on one caller's tasks.
type onTasks func(ctx context.Context, run func(callerTasks) error) error

func tasksCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tasks",
		Short: "List, fetch and cancel the calls that were made as tasks",
		Long: `List your tasks, newest first. A task is a call that goes on without its caller:
see "toolberth call --task". Only its own caller can see it, so give the --token that
it was started with, if any.`,
		Example: `  toolberth tasks
  toolberth tasks get --wait "$(toolberth call build run --task)"`,
		Args: cobra.NoArgs,
	}
	cmd.PersistentFlags().StringVar(&conn.flags.token, "token", "", "act as this `token`'s caller")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return conn.withTasks(cmd.Context(), func(tasks callerTasks) error {
			all, err := tasks.List(cmd.Context())
			switch {
			case err != nil:
				return taskFailure(err)
			case *asJSON:
				return ui.out.JSON(all)
			case len(all) == 0:
				ui.errOut.Printf("This caller has no tasks. Start one with `toolberth call --task`.\n")
			default:
				ui.out.Table(taskTable(all))
			}
			return nil
		})
	}
	cmd.AddCommand(taskGetCommand(ui, conn.withTasks), taskCancelCommand(ui, conn.withTasks))
	return cmd
}

func taskGetCommand(ui *console, with onTasks) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get ID",
		Short: "Show a task, and its result if it has one",
		Long: `Show how a task stands, and its result if it has one.

With --wait or --raw it prints only the result, and exits as "toolberth call" would
have. Interrupting the wait leaves the task running.`,
		Example: "  toolberth tasks get k3tq7zpa2mxw4hd6rbnc5vyfje --wait",
		Args:    takes("ID"),
	}
	c := &call{ui: ui, asJSON: jsonFlag(cmd)}
	wait := cmd.Flags().Bool("wait", false, "wait until the task is over, with its progress on standard error")
	cmd.Flags().BoolVar(&c.raw, "raw", false, "print the result's text exactly, control characters and all")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return with(cmd.Context(), func(tasks callerTasks) error {
			task, err := tasks.Get(cmd.Context(), args[0])
			if err == nil && *wait && !task.State.Over() {
				task, err = tasks.Wait(cmd.Context(), args[0], tellChanges(ui))
			}
			if err != nil {
				return taskFailure(err)
			}
			return c.printTask(task, *wait || c.raw)
		})
	}
	return cmd
}

func taskCancelCommand(ui *console, with onTasks) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "cancel ID",
		Short:   "Cancel a task",
		Long:    "Cancel a task, and its call at the server. One that is over stays as it is.",
		Example: "  toolberth tasks cancel k3tq7zpa2mxw4hd6rbnc5vyfje",
		Args:    takes("ID"),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return with(cmd.Context(), func(tasks callerTasks) error {
			task, err := tasks.Cancel(cmd.Context(), args[0])
			switch {
			case err != nil:
				return taskFailure(err)
			case *asJSON:
				return ui.out.JSON(task)
			case task.State != events.TaskCancelled:
				ui.out.Printf("Task %s had already %s.\n", task.ID, task.State)
			case task.Error.NotRun():
				ui.out.Printf("Task %s is cancelled, and did not run.\n", task.ID)
			default:
				ui.out.Printf("Task %s is cancelled; its call may have run.\n", task.ID)
			}
			return nil
		})
	}
	return cmd
}

// taskFailure words the failure of a request about a task. That the request did not
// run says nothing of the task's call, so it is left out.
func taskFailure(err error) error {
	if failure, ok := errors.AsType[*events.Error](err); ok {
		return fmt.Errorf("%w: %s", failure.Code, failure.Message)
	}
	return err
}

// tellChanges returns a function that prints what is new about a task.
func tellChanges(ui *console) func(events.Task) {
	last := ""
	return func(task events.Task) {
		if line := string(task.State) + taskNote(task); line != last {
			ui.errOut.Printf("%s %s\n", display.Faint.Of(string(task.State)), taskNote(task))
			last = line
		}
	}
}

// printTask prints a task, with asCall as the call command prints a result.
func (c *call) printTask(task events.Task, asCall bool) (err error) {
	result := client.Result{JSON: json.RawMessage(task.Result), StateLost: task.StateLost}
	switch {
	case *c.asJSON:
		err = c.ui.out.JSON(task)
	case !asCall:
		c.ui.out.Table(taskTable([]events.Task{task}))
		if task.Error != nil {
			c.ui.out.Lines("", "\n"+task.Error.Error())
		} else if task.Result != "" {
			c.ui.out.Printf("\n")
		}
		fallthrough
	default:
		c.noteLostState(result)
		err = c.printContent(gjson.Parse(string(task.Result)))
	}
	switch {
	case err != nil || !asCall:
		return err
	case !task.State.Over():
		return fmt.Errorf("task %s is %s; --wait waits for its result", task.ID, task.State)
	case task.Error != nil:
		return errors.New(task.Error.Error())
	case task.ToolError:
		return errToolFailed
	}
	return nil
}

func taskTable(tasks []events.Task) *display.Table {
	table := display.NewTable("ID", "SERVER", "TOOL", "STATE", "STARTED", "NOTE")
	styles := map[events.TaskState]display.Style{
		events.TaskCompleted: display.Green, events.TaskFailed: display.Red, events.TaskInputRequired: display.Yellow,
		events.TaskAwaitingApproval: display.Yellow,
	}
	for _, t := range tasks {
		table.Add(t.ID, t.Server, t.Name, styles[t.State].Of(string(t.State)), display.Ago(t.Created), taskNote(t))
	}
	return table
}

func taskNote(t events.Task) string {
	switch {
	case t.Error != nil && t.Error.NotRun():
		return "not run"
	case t.Error != nil:
		return string(t.Error.Code)
	case t.ToolError:
		return "the tool reported an error"
	case t.State.Over():
		return ""
	case t.Progress != "":
		return progressText(gjson.Parse(string(t.Progress)))
	}
	return t.Message
}

// start makes a task of the call, and prints its ID.
func (c *call) start(ctx context.Context, fleet backend, server string, req client.Request) error {
	req.Caller, req.Task = c.caller, &client.TaskOptions{TTL: c.ttl, Timeout: c.timeout}
	result, err := fleet.Do(ctx, server, req)
	if err != nil {
		return c.failed(fleet, server, err)
	} else if *c.asJSON {
		return c.ui.out.JSON(result.Task)
	}
	c.ui.out.Printf("%s\n", result.Task.ID)
	c.ui.errOut.Printf("The call goes on as a task; `toolberth tasks get %s` shows how it ends.\n", result.Task.ID)
	return nil
}
