package export

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// collector posts spans as OTLP over HTTP. It stands in for otlptracehttp, which
// links all of gRPC for the sake of one message type, and so costs every process
// megabytes of binary and of memory whether it traces or not.
type collector struct {
	settings
	client *http.Client
}

func newCollector(s settings) *collector {
	return &collector{s, &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true},
		// The headers often hold a key, which must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (c *collector) Start(context.Context) error { return nil }

func (c *collector) Stop(context.Context) error {
	c.client.CloseIdleConnections()
	return nil
}

// UploadTraces sends one batch, and tries again for as long as the timeout allows.
func (c *collector) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	// On the wire this is the same as ExportTraceServiceRequest.
	body, err := proto.Marshal(&tracepb.TracesData{ResourceSpans: spans})
	if err != nil {
		return err
	}
	if c.gzip {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		_, _ = w.Write(body) // a buffer takes everything
		_ = w.Close()
		body = packed.Bytes()
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	for pace := backoff.NewExponentialBackOff(); ; {
		wait, again, err := c.post(ctx, body)
		if !again {
			return err
		}
		select {
		case <-time.After(max(wait, pace.NextBackOff())):
		case <-ctx.Done():
			return err
		}
	}
}

// post sends a batch once. With again, OTLP allows another try after the wait.
func (c *collector) post(ctx context.Context, body []byte) (wait time.Duration, again bool, _ error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return 0, false, errBadEndpoint
	}
	req.Header = c.header.Clone()
	if req.Header.Set("Content-Type", "application/x-protobuf"); c.gzip {
		req.Header.Set("Content-Encoding", "gzip")
	}
	resp, err := c.client.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err // the URL's path may be a key
		}
		return 0, true, err
	}
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(resp.Body, 64<<10)) // so that the connection is used again
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		wait, again = time.Duration(seconds)*time.Second, true
	}
	if resp.StatusCode/100 != 2 {
		err = fmt.Errorf("the collector answered HTTP %d", resp.StatusCode)
	}
	return wait, again, err
}
