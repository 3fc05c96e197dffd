package mcpwire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func limitOf(n int) func() int { return func() int { return n } }

func describe(f Frame) string {
	var all []string
	f.Messages(func(m Message) {
		all = append(all, fmt.Sprintf("%s|%s|%s|%s|%s|%d", m.ID, m.Method, m.Params, m.Result, m.Error, m.Flaw))
	})
	return strings.Join(all, " ")
}

func TestMessages(t *testing.T) {
	deep := strings.Repeat("[", 300) + strings.Repeat("]", 300)
	for frame, want := range map[string]string{
		` {"result": {"b":1.0} ,"jsonrpc":"2.0","id":1}`:                                        `1|||{"b":1.0}||0`,
		`{"jsonrpc":"2.0","id":"a","result":null,"error":null}`:                                 `"a"|||null||0`,
		`{"jsonrpc":"2.0","id":null,"error":{}}`:                                                `||||{}|0`,
		` [{"jsonrpc":"2.0","method":"m","params":[]}, 7, {"jsonrpc":"2.0","id":2,"result":1}]`: `|m|[]|||0 2|||1||0`,
		`{"jsonrpc":"2.0","id":1,"result":` + deep + `}`:                                        `1|||` + deep + `||1`,
		`{"jsonrpc":"2.0","result":{"n":NaN},"id":1}`:                                           `1|||{}||2`,
		`{"id":1,"result":"a log line"}`:                                                        ``,
		`listening on stdio`:                                                                    ``,
		``:                                                                                      ``,
	} {
		if got := describe(Frame{Data: []byte(frame)}); got != want {
			t.Errorf("%s: got %s, want %s", frame, got, want)
		}
	}
}

func readLines(r io.Reader, limit int) (frames []Frame) {
	_ = ReadLines(r, limitOf(limit), nil, func(f Frame) bool { frames = append(frames, f); return true })
	return frames
}

func TestOversizeLineKeepsItsIDAndSpoilsNoOther(t *testing.T) {
	big := `{"id":9,"s":"` + strings.Repeat(`}\"\\`, 100_000) + `"}`
	var got []string
	for _, f := range readLines(strings.NewReader(`{"result":`+big+`,"jsonrpc":"2.0","id":1}`+"\n"+`{"jsonrpc":"2.0","id":2,"result":{}}`), 1000) {
		got = append(got, describe(f))
	}
	if want := []string{"1|||{}||3", "2|||{}||0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func readEvents(r io.Reader, limit int) string {
	e := NewEvents(r, Position{LastID: "0"}, false, limitOf(limit))
	var b strings.Builder
	for {
		event, err := e.Next()
		if err != nil {
			return fmt.Sprint(b.String(), e.Position)
		}
		fmt.Fprintf(&b, "%s(%s)", event.Type, event.Data)
	}
}

var streams = map[string]string{
	"data: a\n\nevent: message\ndata:b\n\n":                  "(a)(b){0 0s}",
	"\xef\xbb\xbfdata:  a\r\ndata\r\ndata: b\r\n\r\n":        "( a\n\nb){0 0s}",
	"event: endpoint\rdata: /x\r\rdata: y\r\r\n":             "endpoint(/x)(y){0 0s}",
	": ping\n\nid: 1\nretry: 500\ndata:\n\nretry: soon\n\n":  "{1 500ms}",
	"event: lost\n\ndata-and-more-than-fits: a\ndata: b\n\n": "(b){0 0s}",
	"id: a\x00b\ndata: a\n\nid: 2\ndata: cut short":          "(a)(cut short){0 0s}",
}

func TestEvents(t *testing.T) {
	for stream, want := range streams {
		if got := readEvents(strings.NewReader(stream), 100); got != want {
			t.Errorf("%q: got %q, want %q", stream, got, want)
		}
	}
	broken := io.MultiReader(strings.NewReader("id: 1\ndata: a\n"), iotest.ErrReader(io.ErrUnexpectedEOF))
	if got := readEvents(broken, 100); got != "{0 0s}" {
		t.Errorf("a broken stream gave %q", got)
	}
}

func TestLargeFrameCostsAboutTwiceItsSize(t *testing.T) {
	const size = 8 << 20
	data := bytes.Repeat([]byte("x"), size)
	for name, read := range map[string]func() []byte{
		"line": func() []byte { return readLines(bytes.NewReader(data), size)[0].Data },
		"body": func() []byte { got, _ := ReadBody(bytes.NewReader(data), -1, size, nil); return got },
		"event": func() []byte {
			event, _ := NewEvents(io.MultiReader(strings.NewReader("data:"), bytes.NewReader(data)), Position{}, true, limitOf(size)).Next()
			return event.Data
		},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := read()
		runtime.ReadMemStats(&after)
		if ratio := float64(after.TotalAlloc-before.TotalAlloc) / size; !bytes.Equal(got, data) || ratio > 2.2 {
			t.Errorf("%s: read %d bytes, and allocated %.2f times the size", name, len(got), ratio)
		}
	}
	for _, length := range []int64{size, -1} {
		if _, err := ReadBody(bytes.NewReader(data), length, size-1, nil); !errors.Is(err, ErrOversize) {
			t.Errorf("a body of length %d, one byte over: %v", length, err)
		}
	}
}

func FuzzEvents(f *testing.F) {
	for stream := range streams {
		f.Add(stream)
	}
	f.Fuzz(func(t *testing.T, stream string) {
		whole, split := readEvents(strings.NewReader(stream), 40), readEvents(iotest.OneByteReader(strings.NewReader(stream)), 40)
		if whole != split {
			t.Errorf("read whole: %q; byte by byte: %q", whole, split)
		}
	})
}

func FuzzLines(f *testing.F) {
	f.Add("a\n\n{\"b\":[\"]\"]}\r\nc", uint8(5))
	f.Fuzz(func(t *testing.T, text string, limit uint8) {
		want := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return line == "" })
		got := readLines(iotest.OneByteReader(strings.NewReader(text)), int(limit))
		if !slices.EqualFunc(got, want, func(f Frame, line string) bool {
			return f.Oversize == (len(line) > int(limit)) && (f.Oversize || string(f.Data) == line)
		}) {
			t.Errorf("got %+v, want %q", got, want)
		}
	})
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte(` [{"jsonrpc":"2.0","id":1,"result":{"a":[1]}},{"jsonrpc":"2.0","method":"m","params":"\""}]`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":"1","error":{"n":NaN}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		Frame{Data: data}.Messages(func(m Message) {
			for _, part := range [][]byte{m.ID, m.Params, m.Result, m.Error} {
				if m.Flaw <= Deep && part != nil && !json.Valid(part) {
					t.Errorf("the member %q is not JSON", part)
				}
			}
		})
	})
}
