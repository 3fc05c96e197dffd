package gateway

import (
	"context"
	"time"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/client"
	"github.com/toolberth/toolberth/internal/gateway/catalog"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// maxRounds bounds the retries made for a legacy client in one call.
const maxRounds = 32

// forwarder sends requests to the fleet.
type forwarder struct {
	observer *observer
}

// forward has a server answer a request, and returns the client's reply. A legacy
// client is asked the server's questions on the way.
func (f forwarder) forward(r *request, to catalog.Target, req client.Request) reply {
	if to.Interactive && !r.modern && r.session != nil {
		req.OnAsk = func(ctx context.Context, method string, params []byte) ([]byte, error) {
			answer, err := askClient(ctx, r, method, legacyQuestion(method, rawjson.View(params)))
			return []byte(answer), err
		}
	}
	res, err := f.send(r.ctx, r.view, to, req)
	if err == nil && !r.modern && res.needsInput() {
		res, err = f.gatherInput(r, to, req, res)
	}
	return replyWith(r, to, res, err)
}

// send sends one request to a server's owner. Every call, prompt, read and
// completion passes through here, once for each round trip.
func (f forwarder) send(ctx context.Context, v catalog.View, to catalog.Target, req client.Request) (serverResult, error) {
	began := time.Now()
	res, err := do(ctx, v, to, req)
	f.observer.forwarded(ctx, to, req.Method, began, err)
	return newServerResult(res), err
}

func do(ctx context.Context, v catalog.View, to catalog.Target, req client.Request) (client.Result, error) {
	if to.Pinned != nil {
		return to.Pinned.Do(ctx, req)
	}
	return v.Client().Do(ctx, to.Server, req)
}

// gatherInput plays a modern client's part for a legacy one: it has the client
// answer what a modern server asked for, and retries, until the result is complete.
func (f forwarder) gatherInput(r *request, to catalog.Target, req client.Request, res serverResult) (serverResult, error) {
	params, lost := rawjson.View(req.Params), res.stateLost
	for range maxRounds {
		responses, err := answerAll(r, to, res.body.Get("inputRequests"))
		if err != nil {
			return res, err
		}
		req.Params = rawjson.Bytes(rawjson.With(params,
			rawjson.Set("inputResponses", responses), rawjson.Set("requestState", res.body.Get("requestState").Raw)))
		res, err = f.send(r.ctx, r.view, to, req)
		if err != nil {
			return res, resumed(err)
		}
		lost = lost || res.stateLost
		if !res.needsInput() {
			res.stateLost = lost
			return res, nil
		}
	}
	return res, ranButFailed("server %q asked for input %d times in one call", to.Server, maxRounds)
}

// answerAll returns a legacy client's answers to a modern server's questions as an
// object, or "" if there were no questions.
func answerAll(r *request, to catalog.Target, questions gjson.Result) (string, error) {
	var answers []rawjson.Member
	for key, q := range questions.ForEach {
		if !to.Interactive {
			return "", notInteractive(to.Server)
		}
		method := q.Get("method").Str
		answer, err := askClient(r.ctx, r, method, legacyQuestion(method, q.Get("params")))
		if err != nil {
			return "", ranButFailed("server %q needed input to finish, and got none: %v", to.Server, err)
		}
		answers = append(answers, rawjson.Set(key.Str, answer))
	}
	if answers == nil {
		return "", nil
	}
	return rawjson.Object(answers...), nil
}
