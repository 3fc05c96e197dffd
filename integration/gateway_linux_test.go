package integration_test

import (
	"bufio"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/toolberth/toolberth/integration/harness"
)

func TestServePrintsTheTokenToATerminal(t *testing.T) {
	t.Parallel()
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skipf("there are no terminals here: %v", err)
	}
	defer screen.Close()
	number, err := unix.IoctlGetInt(int(screen.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}

	box := harness.New(t)
	serve := box.Command("serve", "--listen", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	serve.Stdout = terminal
	err = serve.Start()
	terminal.Close() // so that reading ends when the process does
	if err != nil {
		t.Fatal(err)
	}
	deadline := time.AfterFunc(harness.Patience, func() { _ = serve.Process.Kill() })
	defer func() {
		deadline.Reset(0)
		_ = serve.Wait()
	}()
	lines := bufio.NewScanner(screen)
	for lines.Scan() && !strings.Contains(lines.Text(), "Bearer") {
	}
	harness.Contains(t, lines.Text(), `"Bearer `+box.Token()+`"`)
}
