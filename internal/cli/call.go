package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin/advice"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/node"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/rpc"
)

// call is one run of the call command.
type call struct {
	ui          *console
	caller      client.Caller
	timeout     time.Duration
	ttl         time.Duration
	raw, asTask bool
	asJSON      *bool
	held        bool // it has been said that the call awaits approval
}

func callCommand(ui *console, conn connector) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call NAME TOOL [JSON|-]",
		Short: "Call a tool",
		Long: `Call a tool with a JSON object of arguments, or with - to read them from standard
input. Progress goes to standard error. Interrupting the command cancels the call.

The exit status is 1 if the call failed or its result is marked as an error. A
failure says whether the call may have run.

With --task the command prints an ID and returns at once. The call goes on in the fleet,
and "toolberth tasks get ID" has its outcome.`,
		Example: `  toolberth call memory read_graph
  toolberth call files read_text_file '{"path":"README.md"}'
  jq -n '{query: "nats"}' | toolberth call docs search - --json`,
		Args:              takes("NAME", "TOOL", "[JSON]"),
		ValidArgsFunction: conn.completeTool,
	}
	c := &call{ui: ui, asJSON: jsonFlag(cmd)}
	flags := cmd.Flags()
	flags.BoolVar(&c.raw, "raw", false, "print the result's text exactly, control characters and all")
	flags.BoolVar(&c.asTask, "task", false, "make the call a task, and print its ID")
	flags.BoolVar(&c.asTask, "no-wait", false, "the same as --task")
	flags.DurationVar(&c.ttl, "ttl", 0, "keep a task's outcome for this long; an hour by default, and at most 168h")
	flags.DurationVar(&c.timeout, "timeout", 0, "cancel the call after this long; by default the server's own limits apply")
	flags.StringVar(&conn.flags.token, "token", "", "call as this `token`'s caller")
	flags.StringVar(&c.caller.Session, "session", "", "`name` of the session, for a server shared per session")
	cmd.MarkFlagsMutuallyExclusive("json", "raw")
	cmd.MarkFlagsMutuallyExclusive("task", "raw")
	cmd.MarkFlagsMutuallyExclusive("no-wait", "raw")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		arguments, err := readArguments(cmd.Context(), args[2:])
		if err != nil {
			return err
		}
		if c.ttl < 0 || c.ttl > 0 && !c.asTask {
			return usagef("--ttl takes a duration above zero, and needs --task")
		}
		conn.writes, c.caller.Token = c.asTask, conn.flags.token
		return conn.withBackend(cmd.Context(), node.NoCatalogs, func(fleet backend) error {
			if _, err := conn.findServer(cmd.Context(), fleet, args[0], false); err != nil {
				return err
			} else if c.asTask {
				return c.start(cmd.Context(), fleet, args[0], client.ToolCall(args[1], arguments))
			}
			return c.run(cmd.Context(), fleet, args[0], client.ToolCall(args[1], arguments))
		})
	}
	return cmd
}

func readArguments(ctx context.Context, args []string) (arguments []byte, err error) {
	if len(args) == 0 {
		return nil, nil
	}
	arguments = []byte(args[0])
	if args[0] == "-" {
		if arguments, err = readStdin(ctx, func(r *bufio.Reader) ([]byte, error) { return io.ReadAll(r) }); err != nil {
			return nil, fmt.Errorf("reading the arguments: %w", err)
		}
	}
	arguments = bytes.TrimSpace(bytes.TrimPrefix(arguments, []byte("\ufeff")))
	if err := rawjson.Check(arguments); err != nil {
		return nil, usagef(`the arguments must be a JSON object, such as '{"path":"a.txt"}': %v`, err)
	} else if arguments[0] != '{' {
		return nil, usagef(`the arguments must be a JSON object, such as '{"path":"a.txt"}'`)
	}
	return arguments, nil
}

func (c *call) run(ctx context.Context, fleet backend, server string, req client.Request) error {
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	req.Caller, req.OnNotify, req.LogLevel = c.caller, c.notified, "info"
	result, err := fleet.Do(ctx, server, req)
	if err != nil {
		return c.failed(fleet, server, err)
	}
	c.noteLostState(result)
	answer := rawjson.View(result.JSON)
	if *c.asJSON {
		err = c.ui.out.RawJSON(result.JSON)
	} else {
		err = c.printContent(answer)
	}
	switch {
	case err != nil:
		return err
	case answer.Get("resultType").Str == "input_required":
		return errors.New("the tool asks for more input, which only an MCP client can give; --json shows what it asks")
	case result.IsError():
		return errToolFailed
	}
	return nil
}

var errToolFailed = errors.New("the tool reported an error")

// failed returns the error to print for a call that failed.
func (c *call) failed(fleet backend, server string, err error) error {
	failure, ok := errors.AsType[*events.Error](err)
	if !ok {
		return err
	}
	if *c.asJSON {
		_ = c.ui.out.JSONLine(map[string]*events.Error{"error": failure}) // main reports a failed write
	}
	if !strings.Contains(failure.Message, failure.Connect) { // an account is wanted, and there is no link
		return errors.New(failure.Error() + "\nAn operator can connect one with `toolberth login --caller CALLER` or `toolberth credential set`. With no token, the caller is bus.")
	}
	// Even when interrupted, the caller must learn whether the call may have run.
	return errors.New(failure.Error() + nextStep(fleet, server, failure.Code))
}

func (c *call) noteLostState(result client.Result) {
	if result.StateLost {
		c.ui.errOut.Printf("%s the server was restarted, so what earlier calls left in its memory is lost\n", display.Yellow.Of("note:"))
	}
}

// nextStep returns what to add to the text of a failed call, if anything.
func nextStep(fleet backend, server string, code events.Code) string {
	if code == events.UnknownTool {
		return "; `toolberth tools` lists them"
	} else if code != events.Unavailable {
		return ""
	}
	ctx, cancel := context.WithTimeout(context.Background(), activityTimeout) // the call's may have ended
	defer cancel()
	switch s, err := fleet.Server(ctx, server, false); {
	case err != nil, s.State == events.Ready:
	case s.Sharing != "" && s.State == events.NeedsAuth:
		// The call went to an instance, whose error says whose login is wanted.
	default:
		what, next := advice.For(s.Status, s.Target)
		return "\n" + what + " " + next
	}
	return ""
}

func (c *call) notified(method string, params []byte) {
	p := gjson.ParseBytes(params)
	switch method {
	case "notifications/progress":
		if p.Get("_meta." + rpc.MetaApproval).Exists() { // which is repeated, to keep MCP clients waiting
			if !c.held {
				c.ui.errOut.Printf("%s %s\n", display.Yellow.Of("held"), p.Get("message").Str)
			}
			c.held = true
			return
		}
		c.ui.errOut.Printf("%s %s\n", display.Faint.Of("progress"), progressText(p))
	case "notifications/message":
		c.ui.errOut.Printf("%s %s\n", display.Faint.Of(p.Get("level").Str), p.Get("data").String())
	}
}

func progressText(report gjson.Result) string {
	step := report.Get("progress").Raw
	if total := report.Get("total"); total.Exists() {
		step += "/" + total.Raw
	}
	return strings.TrimSpace(step + " " + report.Get("message").Str)
}

func (c *call) printContent(result gjson.Result) error {
	blocks := result.Get("content").Array()
	if structured := result.Get("structuredContent"); len(blocks) == 0 && structured.Exists() {
		return c.ui.out.JSON(events.Raw(structured.Raw))
	}
	for _, block := range blocks {
		text := block.Get("text")
		if !text.Exists() {
			text = block.Get("resource.text")
		}
		switch {
		case !text.Exists():
			about := cmp.Or(block.Get("uri").Str, block.Get("resource.uri").Str, block.Get("mimeType").Str)
			c.ui.errOut.Printf("[%s; --json has it]\n", strings.TrimSpace(block.Get("type").Str+" "+about))
		case c.raw:
			c.ui.out.Raw(text.String())
		default:
			c.ui.out.Lines("", text.String())
		}
	}
	return nil
}
