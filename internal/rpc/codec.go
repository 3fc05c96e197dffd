package rpc

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/toolberth/toolberth/events"
)

// A frame is its head, as one line of JSON, and then its body as it is.

func encodeFrame[Head Request | Reply | events.Task](head *Head, body []byte) ([]byte, error) {
	const usualHead = 384 // with the sealed ID of a session
	frame := bytes.NewBuffer(make([]byte, 0, usualHead+len(body)))
	line := json.NewEncoder(frame) // which ends it with a newline
	line.SetEscapeHTML(false)
	err := line.Encode(head)
	return append(frame.Bytes(), body...), err
}

func decodeFrame[Head Request | Reply | events.Task](data []byte, head *Head) (body []byte, err error) {
	line, body, _ := bytes.Cut(data, []byte("\n"))
	if json.Unmarshal(line, head) != nil {
		return nil, errors.New("the message does not start with a line of JSON")
	}
	return body, nil
}
