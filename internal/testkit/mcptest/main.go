package mcptest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"sync/atomic"
	"syscall"

	"github.com/toolberth/toolberth/events"
)

const (
	envServer = "MCPTEST_SERVER"
	envParent = "MCPTEST_PARENT"
)

// ChildEndpoint returns the command, arguments and environment that run this
// binary as a stdio front for the Server at url. Arguments may be appended.
func ChildEndpoint(url string) events.Endpoint {
	self, err := os.Executable()
	if err != nil {
		self = os.Args[0]
	}
	return events.Endpoint{
		Transport: events.Stdio,
		Command:   self,
		// If TestMain forgot Main, the child must not run the tests again.
		Args: []string{"-test.run=^$"},
		// Under -race, a process would otherwise linger for a second at exit.
		Env: map[string]string{envServer: url, "GORACE": "atexit_sleep_ms=0"},
	}
}

// Main turns the process into a [Child] if it was started as one, and then never
// returns. Call it first in TestMain.
func Main() {
	url := os.Getenv(envServer)
	if url == "" {
		return
	}
	status, err := runChild(url)
	if err != nil {
		fmt.Fprintln(os.Stderr, "mcptest child:", err)
		status = 1
	}
	os.Exit(status)
}

// process is the far side of a Child. Its goroutine ends with the process.
type process struct {
	conn    net.Conn
	stalled atomic.Bool
}

func runChild(url string) (status int, err error) {
	parent, _ := strconv.Atoi(os.Getenv(envParent))
	if parent != 0 {
		ignoreSignals()
	}
	conn, err := connect(url, parent)
	if err != nil {
		return 0, fmt.Errorf("reaching the scripted server: %w", err)
	}
	p, orders := &process{conn: conn}, bufio.NewReader(conn)
	for {
		var kind string
		var number, length int
		if _, err := fmt.Fscanf(orders, "%s %d %d\n", &kind, &number, &length); err != nil {
			return 0, fmt.Errorf("the scripted server hung up: %w", err)
		}
		data := make([]byte, length)
		if _, err := io.ReadFull(orders, data); err != nil {
			return 0, fmt.Errorf("the scripted server hung up: %w", err)
		}
		if kind == orderExit {
			return number, nil
		}
		if err := p.obey(kind, number, data); err != nil {
			return 0, err
		}
	}
}

func ignoreSignals() { signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE) }

func connect(url string, parent int) (net.Conn, error) {
	dir, _ := os.Getwd()
	body, err := json.Marshal(hello{PID: os.Getpid(), Parent: parent, Args: os.Args[1:], Env: os.Environ(), Dir: dir})
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequest(http.MethodPost, url+stdioPath, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	conn, err := net.Dial("tcp", req.URL.Host)
	if err != nil {
		return nil, err
	}
	return conn, req.Write(conn)
}

func (p *process) obey(kind string, number int, data []byte) error {
	switch kind {
	case orderStart:
		if number == 1 {
			ignoreSignals()
		}
		go p.forwardStdin(number == 1)
	case orderStdout:
		_, _ = os.Stdout.Write(data)
	case orderStderr:
		for range number {
			_, _ = os.Stderr.Write(data)
		}
	case orderStall:
		p.stalled.Store(true)
	case orderSpawn:
		self := ChildEndpoint("")
		cmd := exec.Command(self.Command, self.Args...)
		cmd.Env = append(os.Environ(), envParent+"="+strconv.Itoa(os.Getpid()))
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Start()
	}
	return nil
}

func (p *process) forwardStdin(stubborn bool) {
	buffer := make([]byte, 32<<10)
	for !p.stalled.Load() {
		n, err := os.Stdin.Read(buffer)
		_, _ = p.conn.Write(buffer[:n])
		if err != nil {
			if !stubborn {
				os.Exit(0)
			}
			return
		}
	}
}
