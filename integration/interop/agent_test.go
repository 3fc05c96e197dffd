//go:build interop

package interop_test

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/integration/harness"
)

// ready returns a server once the client sees it ready.
func ready(t *testing.T, c *client.Client, name string) *client.Server {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	var last client.Status
	for change := range c.Watch(ctx) {
		if change.Name == name && change.Server != nil {
			if last = change.Server.Status(); last.State == events.Ready && !last.Stale {
				return change.Server
			}
		}
	}
	t.Fatalf("%s did not become ready: %+v", name, last)
	return nil
}

func decode[T any](t *testing.T, text string, into *T) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatalf("%v in %.500s", err, text)
	}
}

// caller calls a tool in one of the ways that an agent can.
type caller func(t *testing.T, server, tool, arguments string) (client.Result, error)

// eachCaller runs a test with the Go client, and with plain NATS requests.
func eachCaller(t *testing.T, box *harness.Box, test func(*testing.T, caller)) {
	c, nc := box.Client(client.Options{}), box.Connect()
	t.Run("client", func(t *testing.T) {
		test(t, func(t *testing.T, server, tool, arguments string) (client.Result, error) {
			return c.Call(t.Context(), server, tool, []byte(arguments))
		})
	})
	t.Run("api", func(t *testing.T) {
		test(t, func(t *testing.T, server, tool, arguments string) (client.Result, error) {
			return callAPI(nc, `{"server":"`+server+`","tool":"`+tool+`","arguments":`+arguments+`}`)
		})
	})
}

type transfer struct {
	Subject string `json:"subject"`
	Size    int    `json:"size"`
}

// callAPI follows docs/protocol.md, transfers in both directions included.
func callAPI(nc *nats.Conn, request string) (client.Result, error) {
	data := []byte(request)
	if limit := int(nc.MaxPayload()); len(data) > limit {
		sub, err := nc.Subscribe(nc.NewInbox(), func(msg *nats.Msg) {
			from, _ := strconv.Atoi(string(msg.Data))
			_ = msg.Respond([]byte(request[from:min(from+limit, len(request))]))
		})
		if err != nil {
			return client.Result{}, err
		}
		defer func() { _ = sub.Unsubscribe() }()
		data, _ = json.Marshal(map[string]transfer{"transfer": {sub.Subject, len(request)}})
	}
	msg, err := nc.Request("toolberth.api.default.call", data, harness.Patience)
	if err != nil {
		return client.Result{}, err
	}
	var reply struct {
		Result   json.RawMessage
		Error    *events.Error
		Transfer *transfer
	}
	if err = json.Unmarshal(msg.Data, &reply); err == nil && reply.Transfer != nil {
		var whole []byte
		for len(whole) < reply.Transfer.Size {
			if msg, err = nc.Request(reply.Transfer.Subject, []byte(strconv.Itoa(len(whole))), harness.Patience); err != nil {
				return client.Result{}, err
			}
			whole = append(whole, msg.Data...)
		}
		err = json.Unmarshal(whole, &reply)
	}
	if reply.Error != nil {
		err = reply.Error
	}
	return client.Result{JSON: reply.Result}, err
}
