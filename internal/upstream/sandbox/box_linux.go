package sandbox

import (
	"fmt"
	"maps"
	"math"
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolberth/toolberth/internal/glob"
)

// Supported reports why this machine can enforce no sandbox.
func Supported() error { return supports(kernelVersion()) }

func supports(v version) error {
	switch {
	case auditArch() == 0:
		return errorf("the sandbox needs an amd64 or arm64 machine, and this is %s", runtime.GOARCH)
	case v == 0:
		return errorf("the sandbox needs Landlock, which this kernel lacks, or which its boot options or a container's seccomp profile turn off")
	case v < withTruncate:
		return errorf("the sandbox needs Linux 6.2 or later: this kernel's Landlock cannot keep a file from being truncated")
	}
	return nil
}

// Check reports why [New] would refuse the child. It also returns the listed folders that
// hold something which the child must not have, and so are given to it entry by entry.
func Check(c Child) (split []string, err error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	p, err := newPlan(c, true)
	if err != nil {
		return nil, err
	}
	return p.split, nil
}

// Box is the sandbox of one child. Its owner closes it once the child has ended.
type Box struct {
	version version
	network bool
	rules   []rule
	home    *home
}

// New makes a child's private home and the folders that it writes, and works out what else it gets.
func New(c Child) (*Box, error) {
	b := &Box{version: kernelVersion(), network: c.Network}
	if err := supports(b.version); err != nil {
		return nil, err
	}
	p, err := newPlan(c, false)
	if err != nil {
		return nil, err
	}
	if b.home, err = newHome(); err != nil {
		return nil, fmt.Errorf("making its private home: %w", err)
	}
	if err := prepareNPM(c, p, b.home.path); err != nil {
		b.Close()
		return nil, fmt.Errorf("preparing its private home for npm: %w", err)
	}
	b.rules = slices.Concat(p.rules, []rule{{b.home.path, readAccess | writeAccess}})
	return b, nil
}

// Inherit returns what the child gets of the variables that it would inherit: none that
// leads to the user's folders or desktop, and no proxy's address unless it has the network.
func (b *Box) Inherit(variables map[string]string) map[string]string {
	dropped := strings.Fields("XDG_* DISPLAY WAYLAND_DISPLAY XAUTHORITY DBUS_* PULSE_SERVER WSL_INTEROP NPM_CONFIG_CACHE NPM_CONFIG_USERCONFIG UV_CACHE_DIR")
	if !b.network {
		dropped = append(dropped, "*_PROXY")
	}
	temp := b.home.temp()
	kept := map[string]string{}
	maps.Copy(kept, variables)
	maps.DeleteFunc(kept, func(name, _ string) bool { return glob.Match(dropped, strings.ToUpper(name)) })
	maps.Copy(kept, map[string]string{"HOME": b.home.path, "TMPDIR": temp, "TEMP": temp, "TMP": temp})
	if !b.network { // or npm would try for minutes; it is no line of .npmrc, since the entry may set HOME
		kept["npm_config_offline"] = "true"
	}
	return kept
}

// Start starts cmd in the sandbox. From then on this process cannot be dumped or traced,
// and passes on no descriptor that it inherited.
func (b *Box) Start(cmd *exec.Cmd) error {
	ruleset, err := newRuleset(b.version, b.rules)
	if err != nil {
		return fmt.Errorf("making its Landlock rules: %w", err)
	}
	defer unix.Close(ruleset)
	// Landlock keeps the child from every process outside its sandbox. But for a moment the
	// thread that starts it is inside, and that thread has all of this process's memory.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return errorf("the sandbox cannot close this process's memory: %v", err)
	}
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return errorf("the sandbox cannot hold back this process's descriptors: %v", err)
	}
	return onSpentThread(func() error {
		if err := b.confineThread(ruleset); err != nil {
			return errorf("the sandbox cannot be enforced: %v", err)
		}
		return cmd.Start()
	})
}

// Close removes the private home.
func (b *Box) Close() { b.home.remove() }

// onSpentThread runs f on a thread that ends with it. The runtime never ends the main
// thread, so that one is only held while another does the work.
func onSpentThread(f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			done <- f()
			return
		}
		defer runtime.UnlockOSThread()
		done <- onSpentThread(f)
	}()
	return <-done
}

func (b *Box) confineThread(ruleset int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("giving up new privileges: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("dropping capabilities: %w", err)
	}
	if err := enforceRuleset(ruleset); err != nil {
		return fmt.Errorf("applying Landlock rules: %w", err)
	}
	if err := enforceFilter(newFilter(b.network, b.version >= withUnixSockets)); err != nil {
		return fmt.Errorf("applying a seccomp filter: %w", err)
	}
	return nil
}

// dropCapabilities leaves root only the use of other users' files, which Landlock bounds.
// With the rest it could read memory and load modules.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var had, kept [2]unix.CapUserData
	if err := unix.Capget(&header, &had[0]); err != nil {
		return err
	}
	kept[0].Permitted = had[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	kept[0].Effective = kept[0].Permitted
	return unix.Capset(&header, &kept[0])
}
