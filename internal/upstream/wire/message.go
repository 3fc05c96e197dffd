// Package wire frames and classes JSON-RPC messages without decoding them. Every
// reader has a size limit, and can go on after a message that exceeds it.
package wire

import (
	"bytes"
	"encoding/json"
	"strconv"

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
// of the frame it came in; a missing or null member is nil, but for a result.
type Message struct {
	Method                    string
	ID, Params, Result, Error []byte
	Flaw                      Flaw
}

// Number returns the value of a raw ID or progress token that is a positive
// whole number, even in quotes, and otherwise 0.
func Number(raw []byte) int64 {
	n, err := strconv.ParseInt(string(bytes.Trim(raw, `"`)), 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

// Messages passes the message in f, or each of a batch, to handle, and reports
// whether there was any.
func (f Frame) Messages(handle func(Message)) bool {
	data, flaw := f.Data, Sound
	switch {
	case f.Oversize:
		flaw = Oversize
	case rawjson.Check(data) == nil:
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
		if m, ok := envelope(data, value); ok {
			m.Flaw, found = flaw, true
			handle(m)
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

func envelope(data []byte, object gjson.Result) (m Message, ok bool) {
	if !object.IsObject() {
		return m, false
	}
	object.ForEach(func(key, value gjson.Result) bool {
		end := value.Index + len(value.Raw)
		if end > len(data) || value.Type == gjson.Null && key.Str != "result" {
			return true
		}
		raw := data[value.Index:end:end]
		switch key.Str {
		case "jsonrpc":
			ok = true
		case "method":
			m.Method = value.Str
		case "id":
			m.ID = raw
		case "params":
			m.Params = raw
		case "result":
			m.Result = raw
		case "error":
			m.Error = raw
		}
		return true
	})
	return m, ok && (m.Method != "" || m.Result != nil || m.Error != nil)
}
