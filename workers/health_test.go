package workers_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/fleettest"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
)

func TestOnlyAServersOwnFailuresMarkItAsFailing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t)
	s, spec := scripted(t, events.HTTP, "find")
	s.SetTools(`{"name":"find","inputSchema":{"type":"object","required":["n"],"properties":{"n":{"type":"integer"},"mode":{"enum":["safe"]}}}}`)
	spec.Endpoint.Headers = map[string]string{"Authorization": "Bearer hunter2-of-the-server"}
	f.Add(spec)
	toolError := func(text string) *mcptest.Reply {
		return mcptest.Result(`{"isError":true,"resultType":"complete","content":[{"type":"text","text":` + strconv.Quote(text) + `}]}`)
	}
	call := func(reply *mcptest.Reply, arguments string) {
		defer s.Answer("tools/call", reply)()
		_, _ = f.Do(fleettest.Context(t), "s", client.ToolCall("find", []byte(arguments))) // the activity says how it went
	}
	const same, varied = `{"city":"Atlantis","n":%.0s1}`, `{"city":"Atlantis","n":%s}`
	for _, c := range []struct {
		reply     *mcptest.Reply
		arguments string
		failing   bool
		shown     string
	}{
		{mcptest.Fail(-32602, "no"), varied, false, "error -32602: no"},
		{mcptest.Fail(-32603, "Invalid arguments"), varied, false, "Invalid arguments"},
		{toolError("Input validation error: 'x' is a required property"), varied, false, "'x' is a required"},
		{toolError("Atlantis has sunk"), varied, false, "[argument] has sunk"},
		{toolError("syntax error: unexpected token"), varied, false, "unexpected token"},
		{toolError("Access denied"), varied, false, "Access denied"},
		{toolError("401 unauthorized"), `{"echo":"401 unauthorized","n":%s}`, false, "[argument]"},
		{toolError("no luck"), same, false, "no luck"},
		{toolError("kein Glück"), `{"n":"%s"}`, false, "kein Glück"},
		{toolError("pas de chance"), `{"m":%s}`, false, "pas de chance"},
		{toolError("sin suerte"), `{"n":%s,"mode":"wipe"}`, false, "sin suerte"},
		{toolError("no luck"), varied, true, "no luck"},
		{toolError("Atlantis: invalid API key hunter2-of-the-server"), same, true, "[argument]: invalid API key [secret]"},
		{toolError("Executable doesn't exist" + strings.Repeat(" x", 1<<15)), same, true, "Executable doesn't exist"},
		{mcptest.Fail(-32603, "the database is down"), same, true, "the database is down"},
		{mcptest.Status(500), same, true, "500"},
	} {
		call(mcptest.Text("fine"), `{}`)
		for n := range 3 {
			call(c.reply, fmt.Sprintf(c.arguments, strconv.Itoa(n)))
		}
		if c.failing {
			call(mcptest.Fail(-32602, "a mistake hides nothing"), `{}`)
		}
		a, err := f.Activity(fleettest.Context(t), "s", client.Caller{})
		if e := a.LastError; err != nil || a.Failing() != c.failing || e == nil || e.Name != "find" || !strings.Contains(e.Text, c.shown) || len(e.Text) > 500 {
			t.Errorf("after %q: a streak of %d, the last error %+v (%v)", c.shown, a.Streak, e, err)
		}
	}
}
