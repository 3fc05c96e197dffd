// Package coding undoes the content codings of an HTTP response, without holding back
// any part of a stream.
package coding

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

const (
	// maxCodings caps the codings of one body, each of which costs a decoder.
	maxCodings = 3
	// maxZstdWindow is the most that a server may ask of an HTTP client's memory.
	maxZstdWindow = 8 << 20
)

var errUnknownCoding = errors.New("toolberth reads only gzip, deflate, br and zstd")

// Error is a body that arrived, but cannot be decoded.
type Error struct {
	codings string
	err     error
}

func (e *Error) Error() string {
	return fmt.Sprintf("the answer's content coding %q cannot be decoded: %v", e.codings, e.err)
}

// Decode has resp's body read without its content codings, asked for or not. Whoever
// reads it therefore applies size limits to the decoded bytes.
func Decode(resp *http.Response) {
	codings := resp.Header["Content-Encoding"]
	if codings == nil || resp.Body == http.NoBody {
		return
	}
	resp.Body = &decodedBody{raw: rawBody{ReadCloser: resp.Body}, codings: strings.ToLower(strings.Join(codings, ","))}
	resp.ContentLength = -1
}

// decodedBody makes its decoders at the first Read, since they wait for bytes that
// a stream may not send for long. Close may be called during a Read.
type decodedBody struct {
	raw     rawBody
	codings string
	decoded io.Reader
	err     error
}

// rawBody remembers how the body ended, to tell the network's faults from a decoder's.
type rawBody struct {
	io.ReadCloser
	err error
}

func (b *rawBody) Read(p []byte) (n int, err error) {
	n, b.err = b.ReadCloser.Read(p)
	return n, b.err
}

func (b *decodedBody) Close() error { return b.raw.Close() }

func (b *decodedBody) Read(p []byte) (n int, err error) {
	if b.decoded == nil && b.err == nil {
		b.decoded, b.err = newDecoders(&b.raw, strings.Split(b.codings, ","))
	}
	if b.err == nil {
		n, b.err = b.decoded.Read(p)
	}
	switch {
	case b.err == nil:
		return n, nil
	case b.raw.err != nil && !errors.Is(b.raw.err, io.EOF):
		return n, b.raw.err
	case errors.Is(b.err, io.EOF) || errors.Is(b.err, io.ErrUnexpectedEOF):
		// A stream that is flushed but never finished has all its messages.
		return n, io.EOF
	}
	return n, &Error{b.codings, b.err}
}

// newDecoders undoes codings, which are in the order in which they were applied.
func newDecoders(r io.Reader, codings []string) (io.Reader, error) {
	if len(codings) > maxCodings {
		return nil, fmt.Errorf("there are more than %d", maxCodings)
	}
	for _, coding := range slices.Backward(codings) {
		var err error
		if r, err = newDecoder(bufio.NewReader(r), strings.TrimSpace(coding)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func newDecoder(r *bufio.Reader, coding string) (io.Reader, error) {
	head, err := r.Peek(2)
	if err != nil {
		return nil, err
	}
	switch coding {
	case "", "identity":
		return r, nil
	case "gzip", "x-gzip":
		return &gzipMembers{from: r}, nil
	case "deflate":
		// It should have zlib's header, but some servers send the bare format.
		if head[0]&0x0f == 8 && (int(head[0])<<8|int(head[1]))%31 == 0 {
			return zlib.NewReader(r)
		}
		return flate.NewReader(r), nil
	case "br":
		return brotli.NewReader(r), nil
	case "zstd":
		// With a concurrency of 1 it starts no goroutine, and needs no closing.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	// Clients ignore a label that they do not know, such as "utf-8" on plain text.
	head, _ = r.Peek(min(r.Buffered(), 16)) // these bytes are there
	if bytes.ContainsFunc(head, func(c rune) bool { return (c < ' ' || c > '~') && !strings.ContainsRune("\t\r\n\ufeff", c) }) {
		return nil, errUnknownCoding
	}
	return r, nil
}

// gzipMembers reads one gzip member after another. A [gzip.Reader] alone would hold
// back the end of each until the next begins, which on an event stream may be never.
type gzipMembers struct {
	from   *bufio.Reader
	member gzip.Reader
	open   bool
}

func (g *gzipMembers) Read(p []byte) (int, error) {
	for {
		if !g.open {
			if err := g.member.Reset(g.from); err != nil {
				return 0, err
			}
			g.member.Multistream(false)
		}
		n, err := g.member.Read(p)
		g.open = !errors.Is(err, io.EOF)
		if g.open {
			return n, err
		}
		if n > 0 {
			return n, nil
		}
	}
}
