package harness

import (
	"os/exec"
	"strings"
	"time"
)

// Program starts another program than toolberth, with the box's environment, and
// returns at once. It is killed when the test ends.
func (b *Box) Program(name string, args ...string) *Process {
	b.tb.Helper()
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Dir, cmd.WaitDelay = append([]string{}, b.env...), b.Home, time.Second
	return b.start(cmd)
}

// Output returns the standard output of a process, which has to succeed.
func (p *Process) Output() string {
	p.tb.Helper()
	if code := p.Wait(); code != 0 {
		p.tb.Fatalf("%s: exit %d", strings.Join(p.cmd.Args, " "), code)
	}
	return p.Stdout()
}
