package mcpwire

import (
	"bytes"
	"cmp"
	"io"
	"strconv"
	"strings"

	"github.com/toolberth/toolberth/internal/rawjson"
)

// Outgoing is a message to be written. It is kept in pieces, so that a large result
// is written from where it lies. Its makers take IDs and values as valid raw JSON.
type Outgoing [7]string

const (
	openWithID     = `{"jsonrpc":"2.0","id":`
	openWithMethod = `{"jsonrpc":"2.0","method":`
)

// Initialized is the notification that ends a legacy handshake.
var Initialized = Outgoing{openWithMethod, `"` + NotifyInitialized + `"}`}

// KeepAlive is a comment in an event stream, which shows that the stream is alive.
const KeepAlive = ": keep-alive\n\n"

// Request returns a request. Blank params are sent as an empty object.
func Request(id, method, params string) Outgoing {
	return Outgoing{openWithID, id, `,"method":`, rawjson.Quote(method), `,"params":`, orEmptyObject(params), "}"}
}

// Notification returns a notification. Blank params are sent as an empty object.
func Notification(method, params string) Outgoing {
	return Outgoing{openWithMethod, rawjson.Quote(method), `,"params":`, orEmptyObject(params), "}"}
}

// NotificationOf returns a notification whose params are JSON when their parts are joined.
func NotificationOf(method string, params [3]string) Outgoing {
	return Outgoing{openWithMethod, rawjson.Quote(method), `,"params":`, params[0], params[1], params[2], "}"}
}

func orEmptyObject(params string) string { return cmp.Or(strings.TrimSpace(params), "{}") }

// Result returns the response with a result, which may be given in up to three
// parts that are JSON when joined. An empty ID is sent as null.
func Result(id string, parts ...string) Outgoing {
	o := Outgoing{openWithID, cmp.Or(id, "null"), `,"result":`, 6: "}"}
	copy(o[3:6], parts)
	return o
}

// Failure returns the response with an error object: a server's own, or one from
// [ErrorJSON]. An empty ID is sent as null.
func Failure(id, object string) Outgoing {
	return Outgoing{openWithID, cmp.Or(id, "null"), `,"error":`, object, "}"}
}

// Size returns the message's length in bytes.
func (o Outgoing) Size() (n int) {
	for _, piece := range &o {
		n += len(piece)
	}
	return n
}

// Bytes returns a copy of the message in one piece, with room for [ToLine].
func (o Outgoing) Bytes() []byte {
	b := make([]byte, 0, o.Size()+1)
	for _, piece := range &o {
		b = append(b, piece...)
	}
	return b
}

// WriteBody writes the message as it is, for the body of an HTTP response.
func (o Outgoing) WriteBody(w io.Writer) error { return write(w, o[:]...) }

// WriteLine writes the message as one line, for stdio.
func (o Outgoing) WriteLine(w io.Writer) error { return o.writeBetween(w, "", "\n") }

// WriteEvent writes the message as a server-sent event.
func (o Outgoing) WriteEvent(w io.Writer) error {
	return o.writeBetween(w, "event: message\ndata: ", "\n\n")
}

// In valid JSON a line break can only be spacing.
var lineBreaks = strings.NewReplacer("\n", " ", "\r", " ")

func (o Outgoing) writeBetween(w io.Writer, before, after string) error {
	err := write(w, before)
	for _, piece := range &o {
		// In parts, so that no copy of the whole is held while a slow reader takes it.
		for piece != "" && err == nil {
			part := piece[:min(len(piece), busyBuffer)]
			piece = piece[len(part):]
			if strings.IndexByte(part, '\n') >= 0 || strings.IndexByte(part, '\r') >= 0 {
				part = lineBreaks.Replace(part)
			}
			err = write(w, part)
		}
	}
	if err != nil {
		return err
	}
	return write(w, after)
}

// Reader returns a reader of the message as it is.
func (o Outgoing) Reader() io.Reader {
	readers := make([]io.Reader, len(o))
	for i, piece := range &o {
		readers[i] = bytes.NewReader(rawjson.Bytes(piece))
	}
	return io.MultiReader(readers...)
}

func write(w io.Writer, pieces ...string) error {
	for _, piece := range pieces {
		if piece == "" {
			continue
		}
		if _, err := w.Write(rawjson.Bytes(piece)); err != nil {
			return err
		}
	}
	return nil
}

// StartRequest returns the start of a request, for a writer that appends the params
// itself and then calls [EndRequest]. It has room for them and for [ToLine].
func StartRequest(id int64, method string, paramsSize int) []byte {
	b := make([]byte, 0, paramsSize+len(method)+80)
	b = strconv.AppendInt(append(b, openWithID...), id, 10)
	return append(rawjson.AppendString(append(b, `,"method":`...), method), `,"params":`...)
}

// EndRequest ends what [StartRequest] began.
func EndRequest(b []byte) []byte { return append(b, '}') }

// ToLine turns a message into one line, in place.
func ToLine(message []byte) []byte {
	for _, lineBreak := range []byte("\r\n") {
		for rest := message; ; {
			i := bytes.IndexByte(rest, lineBreak)
			if i < 0 {
				break
			}
			rest[i], rest = ' ', rest[i+1:]
		}
	}
	return append(message, '\n')
}
