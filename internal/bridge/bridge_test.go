package bridge

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
)

type hello struct{ Name string }

// end is one side of a stream of lines, which a test plays.
type end struct {
	t     *testing.T
	lines *bufio.Reader
	out   io.Writer
	close func()
}

func (e end) say(line string) { _, _ = fmt.Fprintln(e.out, line) } // hear tells of a failure

func (e end) hear(parts ...string) {
	e.t.Helper()
	line, err := e.lines.ReadString('\n')
	for _, part := range parts {
		if !strings.Contains(line, part) {
			e.t.Fatalf("heard %q (%v), which lacks %s", line, err, part)
		}
	}
}

// listenAs returns a folder, and the serve's end of each session that is opened there.
func listenAs(t *testing.T) (dir string, sessions <-chan end) {
	t.Helper()
	dir, err := os.MkdirTemp("", "") // a test's own has too long a path for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	opened := make(chan end, 1)
	l, err := Listen(dir, func(_ context.Context, h hello) (Session, error) {
		if h.Name != "known" {
			return nil, errors.New("no such server")
		}
		return func(ctx context.Context, in io.Reader, out io.Writer) error {
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			opened <- end{t, bufio.NewReader(in), out, cancel}
			<-ctx.Done()
			return nil
		}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Stop(t.Context()) })
	return dir, opened
}

// startBridge returns the client's end, whose close stops the bridge and waits for that.
func startBridge(t *testing.T) (client end, sessions <-chan end) {
	t.Helper()
	dir, sessions := listenAs(t)
	dial := func(ctx context.Context, _ bool) (*net.UnixConn, error) { return Dial(ctx, dir, hello{"known"}) }
	conn, err := dial(t.Context(), false)
	if err != nil {
		t.Fatal(err)
	}
	in, toBridge := io.Pipe()
	fromBridge, out := io.Pipe()
	t.Cleanup(func() { _, _ = in.Close(), out.Close() })
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		ended <- Run(ctx, conn, Options{
			In: in, Out: out, MaxBody: 200, Start: dial, Logger: slog.New(slog.DiscardHandler),
			Join: func(context.Context, bool) (*net.UnixConn, error) { return nil, ErrNoAnswer },
		})
	}()
	return end{t, bufio.NewReader(fromBridge), toBridge, func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	}}, sessions
}

func ask(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func TestWhatStandsIsAskedOfTheNextServeAndNothingElse(t *testing.T) {
	t.Parallel()
	client, sessions := startBridge(t)
	defer client.close()
	serve := <-sessions
	for id, step := range [][3]string{
		{"initialize", `{"protocolVersion":"2025-06-18"}`, `"result":{}`},
		{"logging/setLevel", `{"level":"debug"}`, `"result":{}`},
		{"resources/subscribe", `{"uri":"kept"}`, `"result":{}`},
		{"resources/subscribe", `{"uri":"refused"}`, `"error":{"code":1}`},
		{"resources/subscribe", `{"uri":"left"}`, `"result":{}`},
		{"resources/unsubscribe", `{"uri":"left"}`, `"result":{}`},
	} {
		client.say(ask(id, step[0], step[1]))
		serve.hear(ask(id, step[0], step[1]))
		serve.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,%s}`, id, step[2]))
		client.hear(step[2])
	}
	for _, line := range []string{
		ask(10, "tools/call", `{}`), ask(11, "tools/call", `{}`),
		`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":10}}`,
	} {
		client.say(line)
		serve.hear(line)
	}
	_, _ = io.WriteString(serve.out, `{"jsonrpc":"2.0","id":11,"result":{"cut sh`)
	serve.close()
	client.hear(`"id":11`, `"ran":"unknown"`)

	client.say(ask(12, "tools/list", `{}`))
	serve = <-sessions
	for range 3 {
		client.hear("list_changed")
	}
	for _, part := range []string{"2025-06-18", "notifications/initialized", "debug", "kept", `"id":12`} {
		serve.hear(part)
	}
	serve.say(`{"jsonrpc":"2.0","id":"toolberth-replay-0","result":{}}`)
	serve.say(`{"jsonrpc":"2.0","id":12,"result":{}}`)
	client.hear(`"id":12`)

	client.say(ask(13, "tools/call", `{"pad":"`+strings.Repeat("x", 200)+`"}`))
	client.hear(`"id":13`, "over the limit")
}

func TestABridgeStopsThoughItsClientDoesNotRead(t *testing.T) {
	t.Parallel()
	client, sessions := startBridge(t)
	(<-sessions).say(`{"jsonrpc":"2.0","method":"x","params":{"pad":"` + strings.Repeat("x", 20_000) + `"}}`)
	if _, err := client.lines.ReadByte(); err != nil {
		t.Fatal(err)
	}
	client.close()
}

func TestAServeRefusesASessionThatItDoesNotWhollyUnderstand(t *testing.T) {
	t.Parallel()
	dir, _ := listenAs(t)
	if _, err := Dial(t.Context(), dir, map[string]string{"Name": "known", "Only": "some"}); !errors.Is(err, ErrUnsupported) {
		t.Errorf("with a newer member: %v", err)
	}
	if _, err := Dial(t.Context(), dir, hello{"other"}); err == nil || err.Error() != "no such server" {
		t.Errorf("with another name: %v", err)
	}
}
