package bus

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/toolberth/toolberth/internal/rawjson"
)

func encodeFrame[Head Request | Reply](head *Head, body []byte) ([]byte, error) {
	const usualHead = 256
	frame := bytes.NewBuffer(make([]byte, 0, usualHead+len(body)))
	line := json.NewEncoder(frame) // which ends it with a newline
	line.SetEscapeHTML(false)
	err := line.Encode(head)
	return append(frame.Bytes(), body...), err
}

// head is a *Request or a *Reply.
type head interface {
	// setPlain takes a member that an ordinary call has, in its plainest spelling,
	// and reports whether it was one.
	setPlain(key, value []byte) bool
}

// decodeFrame reads an ordinary call's head by itself, since one goroutine reads
// every request of a worker. It leaves any other head to encoding/json.
func decodeFrame(data []byte, h head) (body []byte, err error) {
	line, body, _ := bytes.Cut(data, []byte("\n"))
	plain := bytes.HasPrefix(line, []byte("{"))
	err = rawjson.CheckMembers(line, func(key, value, _ []byte) { plain = plain && h.setPlain(key, value) })
	if (err != nil || !plain) && json.Unmarshal(line, h) != nil {
		return nil, errors.New("the message does not start with a line of JSON")
	}
	return body, nil
}

func (r *Request) setPlain(key, value []byte) bool {
	switch string(key) {
	case `"v"`:
		return setDigit(&r.Format, value)
	case `"op"`:
		return setText(&r.Op, value)
	case `"key"`:
		return setText(&r.Key, value)
	case `"method"`:
		return setText(&r.Method, value)
	case `"token"`:
		return setText(&r.Token, value)
	case `"session"`:
		return setText(&r.Session, value)
	case `"listens"`:
		r.Listens = string(value) == "true" || r.Listens
		return string(value) == "true"
	}
	return false
}

func (r *Reply) setPlain(key, value []byte) bool {
	switch string(key) {
	case `"v"`:
		return setDigit(&r.Format, value)
	case `"kind"`:
		return setText(&r.Kind, value)
	case `"child"`:
		return setText(&r.Child, value)
	}
	return false
}

func setDigit(into *int, value []byte) bool {
	if len(value) != 1 { // the only JSON values so short are digits
		return false
	}
	*into = int(value[0] - '0')
	return true
}

func setText[T ~string](into *T, value []byte) bool {
	if value[0] != '"' || bytes.ContainsFunc(value, func(r rune) bool { return r == '\\' || r > '~' }) {
		return false
	}
	*into = T(value[1 : len(value)-1])
	return true
}
