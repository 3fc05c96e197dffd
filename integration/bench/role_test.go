//go:build bench

package bench_test

import (
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"testing"
)

const envRole = "TOOLBERTH_BENCH_ROLE"

// roles are what this binary can be besides the benchmarks, so that their work is
// done in a process of its own. Each is a net/rpc service on the standard streams.
var roles = map[string]func() any{
	"Upstream": func() any { return new(UpstreamService) },
}

// programs are the roles that use the standard streams for something else.
var programs = map[string]func(){}

// playRole never returns in a process that was started with a role.
func playRole() {
	name := os.Getenv(envRole)
	if name == "" {
		return
	}
	if run := programs[name]; run != nil {
		run()
		os.Exit(0)
	}
	if err := rpc.RegisterName(name, roles[name]()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	rpc.ServeConn(streams{os.Stdin, os.Stdout})
	os.Exit(0)
}

type streams struct {
	io.Reader
	io.WriteCloser
}

// role is a process that plays one of the roles. It ends with the benchmark, and
// also if the benchmark is killed, since its input then closes.
type role struct {
	pid pid

	tb   testing.TB
	name string
	rpc  *rpc.Client
}

func startRole(tb testing.TB, name string) *role {
	tb.Helper()
	cmd := exec.Command(must(os.Executable()), "-test.run=^$")
	cmd.Env, cmd.Stderr = append(os.Environ(), envRole+"="+name), os.Stderr
	client := rpc.NewClient(streams{must(cmd.StdoutPipe()), must(cmd.StdinPipe())})
	if err := cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = client.Close()
		_ = cmd.Wait()
	})
	return &role{pid: pid(cmd.Process.Pid), tb: tb, name: name, rpc: client}
}

// call runs a method of the role's service.
func (r *role) call(method string, args, reply any) {
	r.tb.Helper()
	if err := r.rpc.Call(r.name+"."+method, args, reply); err != nil {
		r.tb.Fatalf("%s.%s: %v", r.name, method, err)
	}
}

// must is for what fails only on a broken machine.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
