// Package embedtest is an OpenAI-compatible embeddings endpoint that counts what it is asked.
package embedtest

import (
	"encoding/json"
	"hash/adler32"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
)

// Endpoint embeds a text as the counts of its words, and takes "umbrella" for "weather".
type Endpoint struct {
	// URL is the base, which ends in /v1.
	URL string

	mu         sync.Mutex
	dimensions int
	fault      http.HandlerFunc
	asked      []string
}

// Start starts an endpoint that lasts as long as the test. It refuses a batch that has the word "poison".
func Start(tb testing.TB) *Endpoint {
	e := &Endpoint{dimensions: 768}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/embeddings", e.serve)
	server := httptest.NewServer(mux)
	tb.Cleanup(server.Close)
	e.URL = server.URL + "/v1"
	return e
}

// SetFault has a handler answer in its place, or with nil no longer.
func (e *Endpoint) SetFault(fault http.HandlerFunc) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fault = fault
}

// SetDimensions changes the size of its vectors.
func (e *Endpoint) SetDimensions(n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dimensions = n
}

// Embedded counts the texts that it has embedded, of those that have a part.
func (e *Endpoint) Embedded(part string) (n int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, text := range e.asked {
		if strings.Contains(text, part) {
			n++
		}
	}
	return n
}

func (e *Endpoint) serve(w http.ResponseWriter, r *http.Request) {
	var request struct{ Input []string }
	err := json.NewDecoder(r.Body).Decode(&request)
	refused := err != nil || slices.ContainsFunc(request.Input, func(text string) bool { return strings.Contains(text, "poison") })
	e.mu.Lock()
	fault, dimensions := e.fault, e.dimensions
	if fault == nil && !refused {
		e.asked = append(e.asked, request.Input...)
	}
	e.mu.Unlock()
	switch {
	case fault != nil:
		fault(w, r)
	case refused:
		w.WriteHeader(http.StatusBadRequest)
	default:
		var data []map[string]any
		for i, text := range slices.Backward(request.Input) {
			data = append(data, map[string]any{"index": i, "embedding": embed(text, dimensions)})
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": data}) // the client may have gone
	}
}

func embed(text string, dimensions int) []int {
	vector := make([]int, dimensions)
	for word := range strings.FieldsFuncSeq(strings.ReplaceAll(text, "umbrella", "weather"), func(r rune) bool { return !unicode.IsLetter(r) }) {
		vector[adler32.Checksum([]byte(word))%uint32(dimensions)]++
	}
	return vector
}
