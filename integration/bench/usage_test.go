//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

const mib = 1 << 20

// pid is a process whose use of the machine is read from /proc, so only on Linux.
type pid int

func (p pid) file(name string) string { return fmt.Sprintf("/proc/%d/%s", p, name) }

// resident returns the bytes of memory that the process has now.
func (p pid) resident() int { return p.status("VmRSS:") }

// peak returns the most that it has had since it started, or since resetPeak.
func (p pid) peak() int { return p.status("VmHWM:") }

func (p pid) resetPeak() error { return os.WriteFile(p.file("clear_refs"), []byte("5"), 0) }

func (p pid) status(field string) int {
	_, rest, _ := strings.Cut(string(must(os.ReadFile(p.file("status")))), field)
	return must(strconv.Atoi(strings.Fields(rest)[0])) << 10
}

// cpu returns the processor time used so far, in steps of 10 ms.
func (p pid) cpu() time.Duration {
	stat := string(must(os.ReadFile(p.file("stat"))))
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

func (p pid) descriptors() int { return len(must(os.ReadDir(p.file("fd")))) }
