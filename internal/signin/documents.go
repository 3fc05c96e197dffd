package signin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"
)

const (
	maxDocument      = 16 << 10
	maxDocuments     = 256
	documentLifetime = 5 * time.Minute
	documentTimeout  = 5 * time.Second
	documentsAtOnce  = 16
)

// documents reads the client ID metadata documents of clients whose ID is a URL.
type documents struct {
	http     *http.Client
	fetching chan struct{}
	known    *cache[string, client]
}

func newDocuments(guarded http.RoundTripper) *documents {
	if guarded == nil {
		return nil
	}
	return &documents{
		http: &http.Client{
			Transport: guarded, Timeout: documentTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		fetching: make(chan struct{}, documentsAtOnce),
		known:    newCache[string, client](maxDocuments),
	}
}

func isDocument(id string) bool { return strings.Contains(id, "://") }

func (d *documents) get(ctx context.Context, id string) (client, error) {
	u, err := url.Parse(id)
	if err != nil || u.Scheme != "https" || checkRedirect(id) != nil || len(u.Path) < 2 || path.Clean(u.Path) != strings.TrimSuffix(u.Path, "/") {
		return client{}, errors.New("a client ID that is a URL must be https with a path, and have no user name, fragment or dot segment")
	}
	if known, ok := d.known.get(id); ok {
		return known, nil
	}
	select {
	case d.fetching <- struct{}{}:
		defer func() { <-d.fetching }()
	default:
		return client{}, errors.New("too many metadata documents are being fetched; try again")
	}
	found, err := d.fetch(ctx, id)
	if err != nil {
		return client{}, fmt.Errorf("its metadata document cannot be used: %w", err)
	}
	d.known.put(id, found, time.Now().Add(documentLifetime))
	return found, nil
}

func (d *documents) fetch(ctx context.Context, id string) (client, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, id, nil)
	if err != nil {
		return client{}, err
	}
	req.Header.Set("Accept", "application/json")
	resp, err := d.http.Do(req)
	if err != nil {
		// The cause could tell a stranger what an internal name resolves to.
		return client{}, errors.New("its host did not answer over HTTPS, or has no public address. A gateway that cannot reach the internet needs --no-client-documents")
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return client{}, fmt.Errorf("its host answered with status %d", resp.StatusCode)
	}
	var document struct {
		ID        string   `json:"client_id"`
		Name      string   `json:"client_name"`
		Redirects []string `json:"redirect_uris"`
	}
	if json.NewDecoder(io.LimitReader(resp.Body, maxDocument)).Decode(&document) != nil {
		return client{}, errors.New("it is not client metadata in JSON of at most 16 KiB")
	}
	if document.ID != id {
		return client{}, errors.New("its client_id is not its own URL")
	}
	return newClient(document.Name, document.Redirects)
}
