package natsapi

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"reflect"
	"time"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rpc"
)

// maxIDBytes bounds an ID, which is remembered for a while after a cancel.
const maxIDBytes = 128

// request is the body of every verb. docs/protocol.md says which takes what.
type request struct {
	Format  int    `json:"v"`
	Token   string `json:"token"`
	Session string `json:"session"`
	Timeout string `json:"timeout"`
	ID      string `json:"id"`

	Server    string            `json:"server"`
	URL       string            `json:"url"`
	Headers   map[string]string `json:"headers"`
	Transport events.Transport  `json:"transport"`
	Revision  uint64            `json:"revision"`

	Tool      string     `json:"tool"`
	Arguments events.Raw `json:"arguments"`
	Method    string     `json:"method"`
	Params    events.Raw `json:"params"`
	Snapshot  string     `json:"snapshot"`
	Progress  string     `json:"progress"`
	LogLevel  string     `json:"logLevel"`

	Query string `json:"query"`
	Limit int    `json:"limit"`

	Transfer *rpc.Transfer `json:"transfer"`

	// What Timeout and Snapshot say.
	timeout time.Duration
	pin     *rpc.Pin
	// text is the request as it came.
	text []byte
}

type response struct {
	Format    int             `json:"v"`
	Error     *events.Error   `json:"error,omitempty"`
	Servers   []server        `json:"servers,omitzero"`
	Server    *server         `json:"server,omitempty"`
	Tools     []found         `json:"tools,omitzero"`
	Result    json.RawMessage `json:"result,omitempty"`
	StateLost bool            `json:"stateLost,omitempty"`
	Task      *events.Task    `json:"task,omitempty"`
	Tasks     []events.Task   `json:"tasks,omitzero"`
	Transfer  *rpc.Transfer   `json:"transfer,omitempty"`
}

// server has no snapshot, and a null catalog, until it has been listed.
type server struct {
	client.Status
	Snapshot string          `json:"snapshot,omitempty"`
	Catalog  *events.Catalog `json:"catalog"`
}

// notification is a progress report or a log message of a call.
type notification struct {
	Format int        `json:"v"`
	Method string     `json:"method"`
	Params events.Raw `json:"params"`
}

// snapshotOf returns a record's pin as a string that agents only hand back, so
// that what a pin holds is no part of the API.
func snapshotOf(r *events.Record) string {
	pin, _ := json.Marshal(rpc.PinOf(r)) // plain data always encodes
	return base64.RawURLEncoding.EncodeToString(pin)
}

func badRequest(text string, args ...any) error {
	return events.Errorf(events.BadRequest, text, args...)
}

// parseRequest reads a request. An empty one is valid, and a member that is
// null counts as left out, since many languages write their missing values so.
func parseRequest(data []byte) (req request, err error) {
	if len(data) == 0 {
		return req, nil
	}
	req.text = data
	err = json.Unmarshal(data, &req)
	if req.Format > format {
		return req, badRequest("the request has version %d, and this worker knows up to %d", req.Format, format)
	}
	if err != nil {
		return req, unreadable(err)
	}
	for name, raw := range map[string]*events.Raw{"arguments": &req.Arguments, "params": &req.Params} {
		if *raw == "null" {
			*raw = ""
		} else if *raw != "" && (*raw)[0] != '{' {
			return req, badRequest("%q must be an object", name)
		}
	}
	if req.Transfer != nil && req.Transfer.Size <= 0 {
		return req, badRequest(`a "transfer" needs a "size" above zero`)
	}
	if len(req.ID) > maxIDBytes {
		return req, badRequest(`"id" may be at most %d bytes long`, maxIDBytes)
	}
	if req.Timeout != "" {
		if req.timeout, err = time.ParseDuration(req.Timeout); err != nil || req.timeout <= 0 {
			return req, badRequest(`"timeout" must be a duration above zero, such as "30s" or "1500ms"`)
		}
	}
	if req.Snapshot != "" {
		pin, err := base64.RawURLEncoding.DecodeString(req.Snapshot)
		if err != nil || json.Unmarshal(pin, &req.pin) != nil || req.pin == nil {
			return req, badRequest(`"snapshot" must be the string that came with the server's catalog`)
		}
	}
	return req, nil
}

// unreadable words a failure to decode a request.
func unreadable(err error) error {
	mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err)
	switch _, malformed := errors.AsType[*json.SyntaxError](err); {
	case ok && mistyped.Field != "":
		return badRequest("%q must be %s, not this %s", mistyped.Field, jsonKind(mistyped.Type), mistyped.Value)
	case ok:
		return badRequest("the request must be a JSON object")
	case malformed:
		return badRequest("the request is not JSON: %v", err)
	}
	return badRequest("the request cannot be read: %v", err)
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Int, reflect.Uint64:
		return "a whole number"
	case reflect.Int64:
		return `a duration, such as "30m"`
	case reflect.Bool:
		return "true or false"
	}
	return "an object"
}
