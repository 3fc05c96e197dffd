package inline

import (
	"bufio"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// socket is one TCP connection. It belongs to one request, or to the idle ones.
type socket struct {
	conn net.Conn
	host string
	// quiet reports whether the peer has neither closed it nor sent anything.
	quiet func() bool
	// written counts this request's bytes, and allowance is how many more may be read.
	written, allowance int64
	idleSince          time.Time
}

func (s *socket) close() { _ = s.conn.Close() }

func (s *socket) Write(p []byte) (int, error) {
	n, err := s.conn.Write(p)
	s.written += int64(n)
	return n, err
}

func (s *socket) Read(p []byte) (int, error) {
	if s.allowance <= 0 {
		return 0, errLongHead
	}
	n, err := s.conn.Read(p)
	s.allowance -= int64(n)
	return n, err
}

func (s *socket) send(req *http.Request) error {
	w := writers.Get().(*bufio.Writer)
	defer writers.Put(w)
	defer w.Reset(nil)
	w.Reset(s)
	write := func(parts ...string) {
		for _, part := range parts {
			_, _ = w.WriteString(part) // Flush has the error
		}
	}
	write(req.Method, " ", req.URL.RequestURI(), " HTTP/1.1\r\nHost: ", req.URL.Host, "\r\n")
	if req.Body != nil {
		write("Content-Length: ", strconv.FormatInt(req.ContentLength, 10), "\r\n")
	}
	for name, values := range req.Header {
		for _, value := range values {
			write(name, ": ", value, "\r\n")
		}
	}
	write("\r\n")
	if req.Body != nil {
		if _, err := w.ReadFrom(req.Body); err != nil {
			return err
		}
	}
	return w.Flush()
}

// sweeps is how many times in their timeout the idle sockets are looked over.
const sweeps = 10

// idleSockets keeps sockets between requests. Nobody reads them meanwhile, so each
// is looked at before its next use: a request written to one that the server has
// closed would fail with no proof that it did not run.
type idleSockets struct {
	most, mostEach int
	timeout        time.Duration

	mu      sync.Mutex
	byHost  map[string][]*socket // longest idle first
	count   int
	sweeper *time.Timer // nil unless a sweep is due
	// closing is set from closeAll until the next request, for the sockets then in use.
	closing bool
}

func (p *idleSockets) take(host string) *socket {
	for {
		s := p.pop(host)
		if s == nil || s.quiet() {
			return s
		}
		s.close()
	}
}

func (p *idleSockets) pop(host string) *socket {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = false
	list := p.byHost[host]
	if len(list) == 0 {
		return nil
	}
	s := list[len(list)-1]
	p.byHost[host], p.count = slices.Delete(list, len(list)-1, len(list)), p.count-1
	return s
}

func (p *idleSockets) put(s *socket) {
	p.mu.Lock()
	defer p.mu.Unlock()
	list := p.byHost[s.host]
	if p.closing || p.count >= p.most || len(list) >= p.mostEach {
		s.close()
		return
	}
	if p.byHost == nil {
		p.byHost = map[string][]*socket{}
	}
	s.idleSince = time.Now()
	p.byHost[s.host], p.count = append(list, s), p.count+1
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(p.timeout/sweeps, p.sweep)
	}
}

func (p *idleSockets) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closeLocked(func(s *socket) bool { return time.Since(s.idleSince) >= p.timeout || !s.quiet() })
}

func (p *idleSockets) closeAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closing = true
	p.closeLocked(func(*socket) bool { return true })
}

// closeLocked closes the sockets that are spent, and sweeps again if any are left.
func (p *idleSockets) closeLocked(spent func(*socket) bool) {
	for host, list := range p.byHost {
		p.byHost[host] = slices.DeleteFunc(list, func(s *socket) bool {
			if !spent(s) {
				return false
			}
			s.close()
			p.count--
			return true
		})
		if len(p.byHost[host]) == 0 {
			delete(p.byHost, host)
		}
	}
	switch {
	case p.sweeper == nil:
	case p.count > 0:
		p.sweeper.Reset(p.timeout / sweeps)
	default:
		p.sweeper.Stop()
		p.sweeper = nil
	}
}
