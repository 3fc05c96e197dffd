package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/cli/display"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// addSource is the source of the servers that add registers.
const addSource = "toolberth add"

// entryFlags are a config entry, spelled as flags.
type entryFlags struct {
	env, headers         []string
	transport, dir, json string
}

func addCommand(ui *console, conn connector) *cobra.Command {
	var entry entryFlags
	var replace bool
	cmd := &cobra.Command{
		Use:   "add NAME (URL | -- COMMAND [ARG]...)",
		Short: "Register one server",
		Long: `Register one server, as an entry of a config file would. ${VARIABLE} is expanded
here, so single quotes keep a secret out of the shell's history and the process list.`,
		Example: `  toolberth add docs https://docs.example.com/mcp --header 'Authorization: Bearer ${DOCS_TOKEN}'
  toolberth add memory -- npx -y @modelcontextprotocol/server-memory
  toolberth add browser --entry '{"sharing":"caller"}' -- npx -y @playwright/mcp`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; a command that has flags of its own goes after --", err)
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&entry.env, "env", "e", nil, "`NAME=VALUE` for a command's environment; may be repeated")
	flags.StringArrayVarP(&entry.headers, "header", "H", nil, "`'Name: value'` to send to a URL; may be repeated")
	flags.StringVar(&entry.transport, "transport", "", "`kind` of transport: stdio, http or sse; by default it is found")
	flags.StringVar(&entry.dir, "cwd", "", "`folder` that a command runs in; by default this one")
	flags.StringVar(&entry.json, "entry", "{}", "any other keys of a config entry, as a `JSON` object")
	flags.BoolVar(&replace, "replace", false, "replace a server of that name")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := entry.encode(args[1:])
		if err != nil {
			return err
		}
		server, err := readEntry(cmd.Context(), args[0], text)
		if err != nil {
			return err
		}
		for _, note := range server.Notes {
			ui.errOut.Printf("%s %s\n", display.Yellow.Of("note:"), note.Text)
		}
		if server.Spec.Invalid != "" {
			return fmt.Errorf("server %q was not added: %s", args[0], server.Spec.Invalid)
		}
		return conn.withStore(cmd.Context(), func(ctx context.Context, servers backend) (err error) {
			var applied []admin.Applied
			if replace {
				applied, err = servers.Apply(ctx, []events.Spec{server.Spec}, client.ApplyOptions{Source: addSource})
			} else {
				applied, err = servers.Add(ctx, server.Spec, addSource)
			}
			if applied == nil {
				return err
			}
			return cmp.Or(err, printApplied(ui, applied, *asJSON))
		})
	}
	return cmd
}

// encode returns the entry's JSON. No error quotes a value, which may be a secret.
func (e entryFlags) encode(target []string) ([]byte, error) {
	entry := map[string]any{}
	if !json.Valid([]byte(e.json)) || !gjson.Parse(e.json).IsObject() {
		return nil, usagef("--entry must be a JSON object")
	}
	for key, value := range gjson.Parse(e.json).Map() {
		entry[key] = events.Raw(value.Raw)
	}
	if e.transport != "" && !slices.Contains([]events.Transport{events.Stdio, events.HTTP, events.SSE}, events.Transport(e.transport)) {
		return nil, usagef("--transport must be stdio, http or sse")
	}
	remote := len(target) > 0 && (strings.Contains(target[0], "://") || e.transport != "" && e.transport != string(events.Stdio))
	switch {
	case len(target) == 0 && len(entry) == 0:
		return nil, usagef("give the server's URL, or its command after --")
	case len(target) == 0:
	case remote && (len(target) > 1 || len(e.env) > 0 || e.dir != ""):
		return nil, usagef("a URL takes no arguments, --env or --cwd")
	case remote:
		entry["url"] = target[0]
	case len(e.headers) > 0:
		return nil, usagef("--header is for a URL, which starts with http:// or https://")
	default:
		entry["command"], entry["args"] = target[0], target[1:]
	}
	for key, value := range map[string]string{"type": e.transport, "cwd": e.dir} {
		if value != "" {
			entry[key] = value
		}
	}
	if !addPairs(entry, "env", e.env, "=") {
		return nil, usagef("--env must be NAME=VALUE")
	}
	if !addPairs(entry, "headers", e.headers, ":") {
		return nil, usagef("--header must be 'Name: value'")
	}
	return rawjson.Marshal(entry)
}

// addPairs adds names and values to the entry's object called key.
func addPairs(entry map[string]any, key string, pairs []string, separator string) bool {
	if len(pairs) == 0 {
		return true
	}
	object := map[string]any{}
	given, _ := entry[key].(events.Raw)
	for name, value := range gjson.Parse(string(given)).Map() {
		object[name] = events.Raw(value.Raw)
	}
	for _, pair := range pairs {
		name, value, ok := strings.Cut(pair, separator)
		if !ok || name == "" {
			return false
		} else if key == "headers" {
			value = strings.TrimSpace(value)
		}
		object[name] = value
	}
	entry[key] = object
	return true
}
