// Package sdk gives a client of the MCP Go SDK the tools, prompts and resources of
// a toolberth fleet, over NATS and with no gateway process.
package sdk

import (
	"context"
	"errors"
	"io"
	"math"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/gateway"
)

// Transport is an [mcp.Transport] to a fleet. A session over it gets the names, lists,
// notifications and errors that a gateway gives, in either protocol era.
//
// Requests are made with the client's token, or with none, and workers enforce its
// limits. Lists come from the client's mirror, which a token does not confine: a tool
// outside the token is listed, and a call of it fails as one of an unknown tool.
// [client.Options.Catalogs] keeps servers out of the lists.
type Transport struct {
	// Client is required. It stays the caller's to close, after its sessions.
	Client *client.Client
	// Server, if set, is the only server, and its names are untouched. Otherwise a
	// tool is called SERVER__TOOL.
	Server string
}

// Connect opens a connection, which lasts until it is closed. It may be called any
// number of times. It fails with [events.UnknownServer] if there is no such Server.
func (t Transport) Connect(ctx context.Context) (mcp.Connection, error) {
	if t.Client == nil {
		return nil, errors.New("sdk.Transport needs a Client, from client.New")
	}
	if _, ok := t.Client.Snapshot().Server(t.Server); t.Server != "" && !ok {
		return nil, events.Errorf(events.UnknownServer, "the client's tenant has no server %q", t.Server)
	}

	// Neither end limits a message's size, since workers do for each server.
	g := gateway.New(gateway.Options{
		Clients:      func(context.Context, string) (*client.Client, error) { return t.Client, nil },
		MaxBodyBytes: math.MaxInt,
	})
	// With no name and no assertion, the caller is whoever the client's token says.
	caller := &access.Caller{Role: access.Call}
	gatewayIn, requests := io.Pipe()
	replies, gatewayOut := io.Pipe()
	served := make(chan struct{})
	go func() {
		defer close(served)
		err := g.ServeStdio(context.Background(), caller, gateway.Endpoint{Server: t.Server}, gatewayIn, gatewayOut)
		gatewayIn.CloseWithError(err)
		gatewayOut.CloseWithError(err)
	}()
	pipes := &mcp.IOTransport{Reader: replies, Writer: input{requests, replies, g, served}, MaxLineLength: -1}
	return pipes.Connect(ctx)
}

// input is the input of a gateway in this process.
type input struct {
	io.Writer
	replies *io.PipeReader
	gateway *gateway.Gateway
	served  <-chan struct{} // closed once both pipes are
}

// Close ends the gateway, with its calls and subscriptions, and waits for that.
func (in input) Close() error {
	_ = in.replies.Close() // or a reply that nobody reads would hold it up
	in.gateway.Close()
	<-in.served
	return nil
}
