//go:build conformance

package conformance_test

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
	"github.com/toolberth/toolberth/internal/testkit/oauthtest"
)

// user is what the suite starts as its client: a person and an agent who use a
// running fleet. It never speaks to the suite's MCP server; the worker does.
type user struct {
	*client.Client
	tenant string
	given  gjson.Result // what the scenario tells its client
	logins int
}

const upstream = "upstream"

// playClient is main for the test binary when the suite runs it for a scenario.
func playClient(scenario, url string) int {
	ctx, cancel := context.WithTimeout(context.Background(), 2*harness.Patience)
	defer cancel()
	u := &user{tenant: rand.Text(), given: gjson.Parse(os.Getenv("MCP_CONFORMANCE_CONTEXT"))}
	nc, err := nats.Connect(os.Getenv("NATS_URL"), nats.Timeout(harness.Patience))
	if err == nil {
		defer nc.Close()
		u.Client, err = client.New(ctx, nc, client.Options{Tenant: u.tenant, Key: os.Getenv("TOOLBERTH_KEY")})
	}
	if err == nil {
		defer u.Close()
		err = errors.Join(u.play(ctx, scenario, url), u.Remove(ctx, upstream))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func (u *user) play(ctx context.Context, scenario, url string) error {
	spec := events.Spec{Name: upstream, Endpoint: events.Endpoint{
		URL: url, Transport: events.HTTP, Interactive: true, Roots: []string{"file:///project"},
	}}
	// With every scenario running at once, the suite can be slow to answer a probe.
	spec.Limits.Probe = events.Duration(harness.Patience / 3)
	if strings.HasPrefix(scenario, "auth/") {
		spec.Endpoint.OAuth = &events.OAuth{
			ClientID:          cmp.Or(u.given.Get("client_id").Str, "https://conformance-test.local/client-metadata.json"),
			ClientSecret:      u.given.Get("client_secret").Str,
			ClientCredentials: scenario == "auth/client-credentials-basic",
		}
	}
	if _, err := u.Apply(ctx, []events.Spec{spec}, client.ApplyOptions{}); err != nil {
		return err
	}
	for change := range u.Watch(ctx) {
		if change.Server != nil && change.Server.Status().State != events.Pending {
			break
		}
	}
	for {
		err := u.useCatalog(ctx)
		// A person who is told to log in does so, and gives up after three times.
		if err == nil || !strings.HasPrefix(scenario, "auth/") || u.logins == 3 {
			return err
		}
		fmt.Println(err)
		if err := u.login(ctx); err != nil {
			fmt.Println(err)
		}
	}
}

func (u *user) login(ctx context.Context) error {
	u.logins++
	cmd := exec.CommandContext(ctx, os.Getenv("TOOLBERTH_TEST_BINARY"), "login", upstream, "--no-browser", "--tenant", u.tenant)
	stderr, err := cmd.StderrPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		return err
	}
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		fmt.Println(lines.Text())
		if address := strings.TrimSpace(lines.Text()); strings.HasPrefix(address, "http://") {
			if err := oauthtest.Browse(address); err != nil {
				_ = cmd.Process.Kill() // or it would wait for another try
			}
		}
	}
	return cmd.Wait()
}

// useCatalog calls each tool, and reads each prompt and resource.
func (u *user) useCatalog(ctx context.Context) error {
	s, _ := u.Snapshot().Server(upstream)
	// The login has waited for the server, but this mirror may not have caught up.
	if s != nil && s.Status().State != events.Ready && u.logins > 0 {
		s, _ = u.Reconnect(ctx, upstream)
	}
	if s == nil || !s.Status().Listed {
		s, _ = u.Snapshot().Server(upstream)
		return fmt.Errorf("the server is not listed: %+v", s.Status())
	}
	var failures []error
	do := func(method, params string) { failures = append(failures, u.request(ctx, method, params)) }
	if calls := u.given.Get("toolCalls"); calls.Exists() {
		for _, call := range calls.Array() {
			do("tools/call", call.Raw)
		}
		return errors.Join(failures...)
	}
	catalog := s.Catalog()
	for _, tool := range catalog.Tools {
		arguments := `{"a":5,"b":3,"region":"us-west1"}`
		if focal, ok := s.Tool("json_schema_2020_12_tool"); ok {
			arguments = `{"schema":` + gjson.Get(string(focal.JSON), "inputSchema").Raw + `}`
		}
		do("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool.Name, arguments))
	}
	for _, prompt := range catalog.Prompts {
		do("prompts/get", fmt.Sprintf(`{"name":%q}`, prompt.Name))
	}
	for _, resource := range catalog.Resources {
		do("resources/read", fmt.Sprintf(`{"uri":%q}`, resource.Name))
	}
	return errors.Join(failures...)
}

// request accepts whatever the server asks for, in either era's way.
func (u *user) request(ctx context.Context, method, params string) error {
	req := client.Request{
		Method: method, Params: []byte(params), Capabilities: []byte(`{"elicitation":{}}`),
		OnAsk: func(context.Context, string, []byte) ([]byte, error) {
			return []byte(`{"action":"accept","content":{}}`), nil
		},
	}
	result, err := u.Do(ctx, upstream, req)
	reply := gjson.ParseBytes(result.JSON)
	if reply.Get("resultType").Str != "input_required" {
		return err
	}
	var answers []string
	for key := range reply.Get("inputRequests").Map() {
		answers = append(answers, fmt.Sprintf(`%q:{"action":"accept","content":{"confirmed":true}}`, key))
	}
	params = strings.TrimSuffix(params, "}") + `,"inputResponses":{` + strings.Join(answers, ",") + "}"
	if state := reply.Get("requestState"); state.Exists() {
		params += `,"requestState":` + state.Raw
	}
	req.Params = []byte(params + "}")
	_, err = u.Do(ctx, upstream, req)
	return err
}
