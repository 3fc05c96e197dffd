//go:build bench && unix

package bench_test

import (
	"net"
	"strings"
	"time"
)

// requests returns how many messages of any kind the servers have had.
func (u *upstream) requests() (n int) {
	u.call("Requests", 0, &n)
	return n
}

// outage takes every server down for so long, and returns the connections that
// were tried in each second of it. They are accepted and reset, since a refused
// one cannot be counted here.
func (u *upstream) outage(lasts time.Duration) (tries []int) {
	u.call("Outage", lasts, &tries)
	return tries
}

func (s *UpstreamService) Requests(_ int, n *int) error {
	for i := s.spec.First; i < s.spec.First+s.spec.Servers; i++ {
		*n += s.farm.Server(serverName(i)).Requests("")
	}
	return nil
}

func (s *UpstreamService) Outage(lasts time.Duration, tries *[]int) error {
	began := time.Now()
	s.farm.Down()
	listener, err := net.Listen("tcp", strings.TrimPrefix(s.farm.URL(), "http://"))
	if err != nil {
		return err
	}
	time.AfterFunc(lasts-time.Since(began), func() { _ = listener.Close() })
	*tries = make([]int, lasts/time.Second)
	for {
		conn, err := listener.Accept()
		if err != nil {
			break
		}
		(*tries)[min(int(time.Since(began)/time.Second), len(*tries)-1)]++
		_ = conn.(*net.TCPConn).SetLinger(0)
		_ = conn.Close()
	}
	_ = listener.Close() // waits for the timer's Close, so that the address is free
	return s.farm.Up()
}
