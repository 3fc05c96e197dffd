package embeddings

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/internal/search"
)

const (
	maxDimensions = 8192
	// maxAnswerBytes is for each text, and has room for a number on each line of indented JSON.
	maxAnswerBytes = 48 * maxDimensions
	maxReasonBytes = 200
)

// Endpoint is an OpenAI-compatible embeddings API, and a model of it.
type Endpoint struct {
	url        *url.URL
	model, key string
	client     *http.Client
}

// NewEndpoint checks an API's URL, which may be a host's, its base or the whole. The key may be empty.
func NewEndpoint(address, model, key string) (*Endpoint, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("the URL must be like http://localhost:11434/v1")
	}
	key = strings.TrimSpace(key)
	if strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the API key has a character that a header cannot carry")
	}
	u.Path = cmp.Or(strings.TrimRight(u.Path, "/"), "/v1")
	if !strings.HasSuffix(u.Path, "/embeddings") {
		u.Path += "/embeddings"
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true, MaxIdleConnsPerHost: queriesAtOnce}
	return &Endpoint{url: u, model: model, key: key, client: &http.Client{
		Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// String returns the URL without the parts that may be secret.
func (e *Endpoint) String() string { return e.url.Scheme + "://" + e.url.Host + e.url.Path }

// refusal is an answer whose status is not 200.
type refusal struct {
	status int
	reason string
}

func (r refusal) Error() string {
	return strings.TrimSpace(fmt.Sprintf("it answered %d %s", r.status, cmp.Or(r.reason, http.StatusText(r.status))))
}

// embed returns a vector for each text.
func (e *Endpoint) embed(ctx context.Context, texts ...string) ([]*search.Vector, error) {
	body, _ := json.Marshal(struct { // plain data always encodes
		Model string   `json:"model,omitempty"`
		Input []string `json:"input"`
	}{e.model, texts})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return nil, withoutURL(err)
	}
	req.Header.Set("Content-Type", "application/json")
	if e.key != "" {
		req.Header.Set("Authorization", "Bearer "+e.key)
	}
	res, err := e.client.Do(req)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer res.Body.Close()
	limit := len(texts) * maxAnswerBytes
	answer, err := io.ReadAll(io.LimitReader(res.Body, int64(limit)+1))
	switch {
	case res.StatusCode != http.StatusOK:
		return nil, refusal{res.StatusCode, e.reason(res.StatusCode, answer)}
	case err != nil:
		return nil, fmt.Errorf("reading its answer: %w", err)
	case len(answer) > limit:
		return nil, fmt.Errorf("its answer has more than %d bytes", limit)
	}
	return decode(answer, len(texts))
}

// withoutURL leaves the URL out of an error, since its query may have a key.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}

// reason returns an API's own words for a refusal, but none about a key: they may quote a part of it.
func (e *Endpoint) reason(status int, answer []byte) string {
	switch {
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return http.StatusText(status) + "; check " + KeyVariable
	case status/100 == 3:
		return "with a redirect, which is not followed"
	}
	reason := cmp.Or(gjson.GetBytes(answer, "error.message").Str, gjson.GetBytes(answer, "error").Str)
	if e.key != "" {
		reason = strings.ReplaceAll(reason, e.key, "[key]")
	}
	return strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], "")
}

func decode(answer []byte, count int) ([]*search.Vector, error) {
	var list struct {
		Data []struct {
			Index     *int      `json:"index"`
			Embedding []float64 `json:"embedding"`
		} `json:"data"`
	}
	if json.Unmarshal(answer, &list) != nil || len(list.Data) != count {
		return nil, errors.New("its answer is not a list with an embedding for each text")
	}
	vectors := make([]*search.Vector, count)
	for i, item := range list.Data {
		if item.Index != nil {
			i = *item.Index
		}
		if i < 0 || i >= count || vectors[i] != nil {
			return nil, errors.New("its embeddings are wrongly numbered")
		}
		vectors[i] = search.Quantize(item.Embedding)
		if size := len(item.Embedding); vectors[i] == nil || size > maxDimensions || size != len(list.Data[0].Embedding) {
			return nil, fmt.Errorf("its embeddings are empty, differ in size or have over %d dimensions", maxDimensions)
		}
	}
	return vectors, nil
}
