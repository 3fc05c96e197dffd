package embedded

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// boot starts a NATS server on the folder, at the first start and at each restart.
// The channel gets the cause of its first failed write.
func (s *Server) boot() (_ *server.Server, writeFailures <-chan string, err error) {
	if err := s.runCheck(); err != nil {
		return nil, nil, err
	}
	return s.launch(s.options.Clone())
}

func (s *Server) launch(options *server.Options) (_ *server.Server, writeFailures <-chan string, err error) {
	next, err := server.NewServer(options)
	if err != nil {
		return nil, nil, fmt.Errorf("configure the embedded NATS server: %w", err)
	}
	defer func() {
		if err != nil {
			stop(next)
		}
	}()
	log := &natsLog{log: s.log.With("component", "nats"), writeFailures: make(chan string, 1)}
	next.SetLogger(log, false, false)
	next.Start() // returns once the store is loaded, or has failed to
	log.started.Store(true)
	if fatal := log.fatal.Load(); fatal != nil {
		return nil, nil, fmt.Errorf("start the embedded NATS server in %s: %w", s.folder.dir, fatal)
	}
	if !next.ReadyForConnections(time.Minute) {
		return nil, nil, fmt.Errorf("the embedded NATS server in %s was not ready after a minute", s.folder.dir)
	}
	return next, log.writeFailures, nil
}

func stop(instance *server.Server) {
	instance.Shutdown()
	instance.WaitForShutdown()
}

func (s *Server) setServer(next *server.Server, writeFailures <-chan string) (previous *server.Server) {
	s.natsMu.Lock()
	defer s.natsMu.Unlock()
	previous, s.nats, s.writeFailures = s.nats, next, writeFailures
	return previous
}

// stopServer stops the NATS server, if one runs, and flushes its store.
func (s *Server) stopServer() {
	previous := s.setServer(nil, nil)
	// A pipe has no buffer, and a client that is stuck in a write stops reading. The
	// server, which stops reading first, would wait out its deadline for a last write.
	s.natsMu.Lock()
	for _, pipe := range s.ownPipes {
		_ = pipe.Close()
	}
	s.ownPipes = nil
	s.natsMu.Unlock()
	if previous != nil {
		stop(previous)
	}
}

// InProcessConn returns a pipe for a client in this process.
func (s *Server) InProcessConn() (net.Conn, error) {
	pipe, err := s.dial()
	if err == nil {
		s.natsMu.Lock()
		defer s.natsMu.Unlock()
		s.ownPipes = append(s.ownPipes, pipe)
	}
	return pipe, err
}

// dial returns a pipe to the NATS server that runs now.
func (s *Server) dial() (net.Conn, error) {
	s.natsMu.Lock()
	defer s.natsMu.Unlock()
	if s.nats == nil {
		return nil, errors.New("the embedded NATS server is not running")
	}
	return s.nats.InProcessConn()
}
