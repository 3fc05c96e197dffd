package calls

import (
	"context"
	"errors"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/lazyregexp"
	"github.com/toolberth/toolberth/internal/rawjson"
	"github.com/toolberth/toolberth/internal/registry"
	"github.com/toolberth/toolberth/internal/rpc"
	"github.com/toolberth/toolberth/internal/store"
	"github.com/toolberth/toolberth/internal/upstream"
	"github.com/toolberth/toolberth/workers/internal/owned"
)

// MCP has a tool report bad input and its own breakdown alike, so only its words tell them apart.
var (
	credentialWords = lazyregexp.New(`\b401\b|unauthori[sz]ed|unauthenticated|not (authenticated|logged in)|authentication|credentials|api[ _-]?key|` +
		`(access|auth|bearer|api|invalid|expired|missing|no|bad) token|_token\b|token (has |is |was )?(expired|missing|invalid|revoked|required|not set)`)
	outageWords = lazyregexp.New(`\b50[0234]\b|internal (server )?error|unavailable|unreachable|\bis down\b|timed out|econn|enotfound|` +
		`connection (refused|reset|closed|lost|failed)|(cannot|could not|unable to|failed to) (connect|launch|start)|not (installed|configured|connected|running)|` +
		`(command|executable|browser|module|distribution)\b.{0,30}(not found|n't exist|not exist)|no space left|out of memory|quota`)
	mistakeWords = lazyregexp.New(`invalid|validat|argument|\bparam|\binput\b|required|missing|expected|\bmust\b|should be|malformed|syntax|pars(e|ing)|unmarshal|` +
		`\b(bad|wrong|incorrect)\b|not (a )?valid|unknown (?:[^e]|e[^r])|unrecogni[sz]ed|unsupported|out of range|too (long|short|large|small|big)|by zero|` +
		`not found|no such|n't exist|not exist|already exists|denied|forbidden|not (allowed|permitted)|outside|\b4(00|03|04|09|22)\b`)
)

const (
	// These are MCP's codes for an unknown resource, and for a caller who must first visit a URL.
	codeNoResource, codeNeedsURL = -32002, -32042
	// leastPatience is how long a caller must have waited for its deadline to be the server's fault.
	leastPatience = 5 * time.Second
	// maxSaid is how much of an error's text is looked at.
	maxSaid = 16 << 10
)

// answer is how the server, or the way to it, failed a call that was sent.
type answer struct {
	// text has known secrets struck.
	text   string
	status int   // of HTTP
	code   int64 // of JSON-RPC
	// worded says that the text is the server's own account of the call.
	worded bool
}

func toolErrorAnswer(conn *upstream.Conn, r *Request, result []byte) *answer {
	said := rawjson.View(result).Get(`content.#(type=="text").text`).Str
	return &answer{text: conn.Quote(said[:min(len(said), maxSaid)], r.Headers), worded: true}
}

func errorAnswer(err error) *answer {
	e, ok := errors.AsType[*upstream.Error](err)
	if !ok {
		return nil
	}
	return &answer{text: access.WithoutOutput(e.Message), status: e.Status(), code: e.Code(), worded: e.Server != nil}
}

// failure describes a call that failed, for its server's health.
func (r *Request) failure(ctx context.Context, bodies store.Bodies, reply rpc.Reply, took time.Duration) owned.Failure {
	var got answer
	if r.answer != nil {
		got = *r.answer
	}
	if reply.Error != nil && !got.worded {
		got.text = access.WithoutOutput(reply.Error.Message)
	}
	record, _ := r.Server.Record.Current()
	personal := registry.IsPersonal(record)
	args := readArguments(r.params)
	text := args.strike(got.text)
	f := owned.Failure{
		CallError: events.CallError{Time: time.Now().UTC(), Kind: r.kind, Name: clipName(r.name), Caller: r.Caller.Name, Person: r.Caller.Person, Text: text, Personal: personal},
		Blame:     got.blame(strings.ToLower(text), text != got.text || args.namedIn(text), personal || callersKey(r) != ""),
		Input:     maphash.String(inputSeed(), r.name) ^ maphash.String(inputSeed(), args.raw),
	}
	switch {
	case r.sent && errors.Is(ctx.Err(), context.DeadlineExceeded) && took < leastPatience:
		f.Blame = owned.OnCaller
	case f.Blame != owned.Unclear:
	case r.kind == events.Tool && misfit(r.Server.inputSchema(ctx, bodies, r.name), gjson.Parse(args.raw)):
		f.Blame = owned.OnCaller
	case got.worded && !args.given():
		f.Blame = owned.OnServer
	}
	return f
}

// blame judges an answer by its words, which are in lower case and have no argument left in them.
// Quoted says that they had one, and ownKey that the call bore the caller's own credential.
func (a answer) blame(words string, quoted, ownKey bool) owned.Blame {
	switch {
	case slices.Contains([]int64{jsonrpc.CodeInvalidParams, jsonrpc.CodeMethodNotFound, codeNoResource, codeNeedsURL}, a.code),
		slices.Contains([]int{http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity}, a.status):
		return owned.OnCaller
	case a.status == http.StatusUnauthorized || a.worded && credentialWords.MatchString(words):
		if ownKey {
			return owned.OnCaller
		}
		return owned.OnServer
	case a.status == http.StatusForbidden && ownKey:
		return owned.OnCaller
	case !a.worded && (a.status == http.StatusBadRequest || a.status == http.StatusForbidden):
		return owned.Unclear
	case !a.worded:
		return owned.OnServer
	case outageWords.MatchString(words) && quoted: // as for a host that the caller named
		return owned.Unclear
	case outageWords.MatchString(words):
		return owned.OnServer
	case quoted || mistakeWords.MatchString(words):
		return owned.OnCaller
	}
	return owned.Unclear
}

// clipName bounds a name, which for a resource is whatever URI its caller sent.
func clipName(name string) string {
	const longest = 200
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), longest)], ""))
}
