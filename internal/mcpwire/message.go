package mcpwire

import (
	"bytes"
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Flaw is what is wrong with a message whose envelope could still be read.
type Flaw int

// The flaws.
const (
	Sound Flaw = iota
	// Deep is valid JSON nested deeper than rawjson.MaxDepth.
	Deep
	// Malformed and Oversize messages have lost their params, result and error.
	Malformed
	Oversize
)

// Message is a JSON-RPC message. Its fields are raw JSON that shares the memory
// of the frame it came in, and nil if missing. A request has a Method and an ID, a
// notification has no ID, and a response has no Method.
type Message struct {
	Method                    string
	ID, Params, Result, Error []byte
	Flaw                      Flaw
	// NoRoom is that of its [Frame].
	NoRoom error
	// Outline is the rawjson.Outline of Result, or nil if checking did not give it.
	Outline []byte
}

// Number returns the value of a raw ID or progress token that is a positive
// whole number, even in quotes or written as 1.0 or 1e0, and otherwise 0.
func Number(raw []byte) int64 {
	n, err := strconv.ParseFloat(string(bytes.Trim(raw, `"`)), 64)
	if err != nil || n < 1 || n >= 1<<53 || n != math.Trunc(n) {
		return 0
	}
	return int64(n)
}

const byteOrderMark = "\xef\xbb\xbf"

// Messages passes the message in f, or each of a batch, to handle, and reports
// whether there was any. A null member counts as missing, but for a result.
// It reads what servers send, and so takes what has only one plain meaning.
func (f Frame) Messages(handle func(Message)) bool {
	data, flaw := bytes.TrimPrefix(f.Data, []byte(byteOrderMark)), Sound
	var single envelope
	switch {
	case f.Oversize:
		flaw = Oversize
	case rawjson.CheckMembers(data, single.add) == nil:
		if single.complete() { // as nearly always, and so read just once
			handle(single.message())
			return true
		}
	case json.Valid(data): // slower, but safe at any depth
		flaw = Deep
	default:
		// The ID may still be legible, so that its call need not wait in vain.
		var o outline
		o.write(data)
		data, flaw = o.text, Malformed
	}
	found := false
	one := func(_, value gjson.Result) bool {
		if e := envelopeOf(data, value); e.complete() {
			e.Flaw, e.NoRoom, found = flaw, f.NoRoom, true
			handle(e.message())
		}
		return true
	}
	if root := rawjson.View(data); root.IsArray() {
		root.ForEach(one)
	} else {
		one(root, root)
	}
	return found
}

// envelope gathers a message from its members.
type envelope struct {
	Message
	// foreign says that it has a member that JSON-RPC does not.
	versioned, foreign bool
}

// complete reports whether it is a message. Without "jsonrpc" it could be a line of a
// log, and must look like nothing else.
func (e *envelope) complete() bool {
	if e.versioned {
		return e.Method != "" || e.Result != nil || e.Error != nil
	}
	answers := e.ID != nil && (isObject(e.Result) || rawjson.View(e.Error).Get("code").Exists())
	return !e.foreign && (answers || strings.HasPrefix(e.Method, "notifications/"))
}

// message drops what a server leaves beside an answer: an empty error, as a struct
// with every field written has, or the request's method.
func (e *envelope) message() Message {
	m := e.Message
	if m.Error != nil && isObject(m.Result) && isEmpty(rawjson.View(m.Error)) {
		m.Error = nil
	}
	if m.ID != nil && m.Params == nil && (isObject(m.Result) || isObject(m.Error)) {
		m.Method = ""
	}
	return m
}

func isObject(raw []byte) bool { return len(raw) > 0 && raw[0] == '{' }

func isEmpty(failure gjson.Result) bool {
	if failure.IsObject() {
		return failure.Get("code").Int() == 0 && failure.Get("message").Str == ""
	}
	return failure.Type == gjson.False || failure.Raw == `""` || failure.Raw == "0"
}

func (e *envelope) add(key, value, outline []byte) {
	name := rawjson.View(key).Str
	if string(value) == "null" && name != "result" {
		return
	}
	switch name {
	case "jsonrpc":
		e.versioned = true
	case "method":
		e.Method = rawjson.View(value).Str
	case "id":
		e.ID = value
	case "params":
		e.Params = value
	case "result":
		e.Result, e.Outline = value, outline
	case "error":
		e.Error = value
	default:
		e.foreign = true
	}
}

// envelopeOf reads an object within data, which need not be valid.
func envelopeOf(data []byte, object gjson.Result) (e envelope) {
	if !object.IsObject() {
		return e
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if end := value.Index + len(value.Raw); end <= len(data) {
			e.add([]byte(key.Raw), data[value.Index:end:end], nil)
		}
		return true
	})
	return e
}
