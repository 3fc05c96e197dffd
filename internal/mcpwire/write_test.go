package mcpwire

import (
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

func TestAMessageIsTheSameInEveryFraming(t *testing.T) {
	for want, o := range map[string]Outgoing{
		`{"jsonrpc":"2.0","id":"a","method":"m\"","params":{}}`:          Request(`"a"`, `m"`, " "),
		`{"jsonrpc":"2.0","method":"m","params":{"n":` + "\r\n1.0}}":     Notification("m", "{\"n\":\r\n1.0}"),
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`:         Initialized,
		`{"jsonrpc":"2.0","id":1,"result":{"a":1,"b":2}}`:                Result("1", `{"a":1,`, `"b":2}`),
		`{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"<>"}}`: Failure("", ErrorJSON(Errorf(-1, "<%s", ">"))),
	} {
		var body, line, event strings.Builder
		if o.WriteBody(&body) != nil || o.WriteLine(&line) != nil || o.WriteEvent(&event) != nil {
			t.Fatal("a write failed")
		}
		if body.String() != want || string(o.Bytes()) != want || o.Size() != len(want) {
			t.Errorf("got %q, want %q", &body, want)
		}
		flat := strings.ReplaceAll(want, "\r\n", "  ")
		if line.String() != flat+"\n" || string(ToLine(o.Bytes())) != flat+"\n" || readEvents(strings.NewReader(event.String()), 100) != "("+flat+"){0 0s}" {
			t.Errorf("%s became the line %q and the event %q", want, &line, &event)
		}
	}
}

func TestAClientsMessageIsRefusedIfDoubtful(t *testing.T) {
	const invalid = jsonrpc.CodeInvalidRequest
	for data, want := range map[string]struct {
		id   string
		code int64
	}{
		"\t" + `{"jsonrpc":"2.0","id":1.0,"method":"m","params":null}`: {"1.0", 0},
		`{"jsonrpc":"2.0","method":"m","params":{}}`:                   {"", 0},
		`{"jsonrpc":"2.0","id":"a","result":null}`:                     {`"a"`, 0},
		`{"jsonrpc":"2.0","id":1,"method":"m"`:                         {"", jsonrpc.CodeParseError},
		`[{"jsonrpc":"2.0","id":1,"method":"m"}]`:                      {"", invalid},
		`{"jsonrpc":"2.0","id":1,"method":"m","\u006dethod":""}`:       {"1", invalid},
		`{"id":1,"method":"m"}`:                                        {"1", invalid},
		`{"jsonrpc":"2.0","id":1,"result":1,"error":{}}`:               {"1", invalid},
		`{"jsonrpc":"2.0","id":null,"method":"m"}`:                     {"", invalid},
		`{"jsonrpc":"2.0","id":1,"method":"m","params":[]}`:            {"1", invalid},
	} {
		m, refusal := ParseStrict([]byte(data))
		if string(m.ID) != want.id || (refusal == nil) != (want.code == 0) || refusal != nil && refusal.Code != want.code {
			t.Errorf("%s: got the ID %s and the refusal %+v", data, m.ID, refusal)
		}
	}
	oversize := readLines(strings.NewReader(`{"params":{"id":1,"s":"`+strings.Repeat("x", 1000)+`"},"id":2}`), 100)
	if id := oversize[0].ID(); id != "2" {
		t.Errorf("an oversize message has the ID %q", id)
	}
}
