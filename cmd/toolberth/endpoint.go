package main

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/audit"
	"github.com/toolberth/toolberth/internal/gateway"
	"github.com/toolberth/toolberth/internal/shell"
)

// endpointFlags describe the MCP endpoint.
type endpointFlags struct{ gateway.Options }

func (e *endpointFlags) addFlags(cmd *cobra.Command, overHTTP bool) {
	e.MaxSessions, e.SessionIdle = gateway.DefaultMaxSessions, gateway.DefaultSessionIdle
	flags := cmd.Flags()
	flags.IntVar(&e.PageSize, "page-size", 0, "`definitions` in one page of a list; 0 is all, since some clients read only the first page")
	flags.IntVar(&e.NameLength, "name-length", gateway.DefaultNameLength, "longest tool name, in `characters`; give every gateway the same")
	flags.IntVar(&e.MaxBodyBytes, "max-body", gateway.DefaultMaxBodyBytes, "largest message from an MCP client, in `bytes`")
	if overHTTP {
		flags.IntVar(&e.MaxSessions, "max-sessions", e.MaxSessions, "most `sessions` and listen streams at once")
		flags.DurationVar(&e.SessionIdle, "session-idle", e.SessionIdle, "how long a session lasts with no request and no stream")
	}
}

func (e *endpointFlags) check() error {
	const longestName = 128 // the protocol's
	switch {
	case e.PageSize < 0:
		return usagef("--page-size must be 0 or more")
	case e.NameLength < gateway.MinNameLength || e.NameLength > longestName:
		return usagef("--name-length must be from %d to %d", gateway.MinNameLength, longestName)
	case e.MaxBodyBytes <= 0:
		return usagef("--max-body must be more than 0")
	case e.MaxSessions <= 0:
		return usagef("--max-sessions must be more than 0")
	case e.SessionIdle <= 0:
		return usagef("--session-idle must be more than 0")
	}
	return nil
}

// open returns a gateway to the fleet, and the function that closes it.
func (e *endpointFlags) open(f *fleet) (*gateway.Gateway, func()) {
	o := e.Options
	o.Clients, o.Logger, o.Version, o.Traces = f.client, f.log, buildVersion(), f.traces
	o.Audit = audit.NewWriter(f.store, f.log)
	o.SentLarge = noteLargeGarbage
	g := gateway.New(o)
	return g, func() {
		g.Close()
		o.Audit.Close()
	}
}

// mountGateway adds the MCP endpoint. Its streams end with ctx.
func (s *site) mountGateway(ctx context.Context, mux *http.ServeMux) {
	g, closeGateway := s.endpoint.open(s.fleet)
	s.registry.MustRegister(g.Metrics())
	context.AfterFunc(ctx, g.Drain)
	s.closers = append(s.closers, closeGateway)
	mux.Handle("/mcp", s.protect(g))
	mux.Handle("/mcp/", s.protect(g))
}

// printSnippet prints what to paste into a client. The token goes only to a
// terminal, since anything else is likely to be kept as a log.
func (a *app) printSnippet(s *site) {
	server := struct {
		Type    string            `json:"type"`
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers,omitempty"`
	}{Type: "http", URL: reachable(s.url) + "/mcp"}
	note := ""
	switch {
	case s.noAuth:
	case s.firstToken != "" && a.out.Terminal():
		server.Headers = map[string]string{"Authorization": "Bearer " + s.firstToken}
	default:
		server.Headers = map[string]string{"Authorization": "Bearer TOKEN"}
		if note = ", with a TOKEN from `toolberth token create`"; s.firstToken != "" {
			note = ", with the TOKEN in " + shell.Quote(filepath.Join(s.dataDir, access.FirstFile))
		}
	}
	a.out.Printf("Add this to your MCP client's config%s:\n\n", note)
	_ = a.out.JSON(map[string]any{"mcpServers": map[string]any{"toolberth": server}}) // the printer keeps the error
}

// reachable returns a listener's URL with an address that a client can dial.
func reachable(listener string) string {
	u, err := url.Parse(listener)
	if err != nil {
		return listener
	}
	if ip, _ := netip.ParseAddr(u.Hostname()); ip.IsUnspecified() {
		u.Host = "localhost:" + u.Port()
	}
	return u.String()
}
