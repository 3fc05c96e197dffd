package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	// systemPaths are what any program reads. Of /proc there is nothing about a process: its
	// command line may have a password.
	systemPaths = `/usr /bin /sbin /lib /lib32 /lib64 /etc /etc/resolv.conf /run/systemd/resolve /nix/store /snap
		/sys/devices/system/cpu /sys/fs/cgroup /sys/kernel/mm /proc/cpuinfo /proc/meminfo /proc/stat /proc/loadavg /proc/uptime
		/proc/version /proc/filesystems /proc/sys/kernel /proc/sys/vm /proc/sys/net /dev/random /dev/urandom`
	// systemDevices are what any program writes.
	systemDevices = `/dev/null /dev/zero /dev/full`
	// rootSecrets are the parts of /etc that the child of any other user could not read.
	rootSecrets = `/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/pki/tls/private` //nolint:gosec // paths, not secrets
	// trustVariables name the certificates that a child trusts.
	trustVariables = `SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE`
)

// plan turns a child's paths into rules. Landlock can only allow, so a folder that holds
// something which the child must not have is allowed entry by entry.
type plan struct {
	// hidden cannot be read. fixed cannot be changed: it has those too, and the links that lead to them.
	hidden, fixed places
	// hiddenFiles are known by more than a path, since a rule for one hard link is for them all.
	hiddenFiles []fs.FileInfo
	writable    places

	rules []rule
	// split has the listed folders that are allowed entry by entry.
	split []string
	// dry plans change nothing on disk.
	dry bool
}

func newPlan(c Child, dry bool) (*plan, error) {
	p := &plan{dry: dry}
	p.exclude(slices.Concat(c.SecretFiles, c.DenyRead, []string{homesFolder()}), c.DenyWrite)
	for _, path := range c.Write {
		target, _ := follow(path)
		p.writable = append(p.writable, target)
	}
	for _, path := range c.Write { // first, since these may be made
		if err := p.addListed("write", path, readAccess|writeAccess); err != nil {
			return nil, err
		}
	}
	for _, path := range c.Read {
		if err := p.addListed("read", path, readAccess); err != nil {
			return nil, err
		}
	}

	if os.Geteuid() == 0 {
		p.exclude(strings.Fields(rootSecrets), nil)
	}
	needed := slices.Concat(strings.Fields(systemPaths), programPaths(c), npmPaths(c))
	for name := range strings.FieldsSeq(trustVariables) {
		needed = append(needed, filepath.SplitList(c.Env[name])...)
	}
	slices.Sort(needed)
	for _, path := range slices.Compact(needed) {
		if target, links := follow(path); filepath.IsAbs(path) && !p.mayBePlanted(target, links) {
			p.allow(target, readAccess, p.hidden)
		}
	}
	for device := range strings.FieldsSeq(systemDevices) {
		p.rules = append(p.rules, rule{device, readAccess | changeAccess})
	}
	return p, nil
}

func (p *plan) exclude(unread, unchanged []string) {
	for i, path := range slices.Concat(unread, unchanged) {
		if path == "" {
			continue
		}
		target, links := follow(path)
		p.fixed = append(append(p.fixed, target), links...)
		if i >= len(unread) {
			continue
		}
		p.hidden = append(p.hidden, target)
		if info, err := os.Stat(target); err == nil {
			p.hiddenFiles = append(p.hiddenFiles, info)
		}
	}
}

// addListed allows a path that the entry lists under a key.
func (p *plan) addListed(key, path string, allowed access) error {
	target, links := follow(path)
	info, err := os.Stat(target)
	// A name with an extension may be meant for a file, and a folder would be in its way.
	toMake := errors.Is(err, fs.ErrNotExist) && slices.Contains(p.writable, target) && !strings.Contains(filepath.Base(target)[1:], ".")
	switch {
	case !filepath.IsAbs(path):
		return errorf("sandbox.%s lists %s, which is not an absolute path", key, path)
	case p.hidden.hold(target) || err == nil && p.isHidden(info):
		return errorf("sandbox.%s lists %s, which is denied, or is among toolberth's own data, keys and config files", key, path)
	case errors.Is(err, fs.ErrNotExist) && !toMake:
		return &Error{Reason: "sandbox." + key + " lists " + path + ", which does not exist; create it, or take it off the list", Missing: true}
	case err != nil && !toMake:
		return errorf("sandbox.%s lists %s, which cannot be reached: %v", key, path, errors.Unwrap(err))
	case holds("/proc/"+strconv.Itoa(os.Getpid()), target):
		return errorf("sandbox.%s lists %s, which is the worker's own; a child that needs its own must list /proc", key, path)
	case slices.ContainsFunc(links, p.writable.hold) && (key == "write" || !p.writable.hold(target)):
		return errorf("sandbox.%s lists %s, which goes through a link that the server could change; list what it leads to", key, path)
	case toMake && p.dry:
		return nil
	case toMake:
		if err := os.MkdirAll(target, 0o700); err != nil {
			return errorf("sandbox.%s lists %s, which does not exist and cannot be made: %v", key, path, errors.Unwrap(err))
		}
	}
	var apart places
	if target == "/" { // processes and disks come only by name
		apart = places{"/proc", "/dev"}
	}
	isSplit := p.allow(target, readAccess, slices.Concat(p.hidden, apart))
	if allowed&writeAccess != 0 {
		if !toMake && info.Mode().Type() == fs.ModeSocket {
			allowed |= socketAccess
		}
		isSplit = p.allow(target, allowed&^readAccess, slices.Concat(p.fixed, apart)) || isSplit
	}
	if isSplit {
		p.split = append(p.split, path)
	}
	return nil
}

// mayBePlanted reports whether an earlier child could have made a path lead to what it was not given.
func (p *plan) mayBePlanted(target string, links []string) bool {
	return slices.ContainsFunc(links, p.writable.hold) && !p.writable.hold(target)
}

// controls reports whether the child can change what is at a path, or where it leads.
func (p *plan) controls(path string) bool {
	target, links := follow(path)
	return slices.ContainsFunc(append(links, target), p.writable.hold)
}

// reveals reports whether a copy of what a path leads to would have something hidden.
func (p *plan) reveals(path string) bool {
	target, _ := follow(path)
	return p.hidden.hold(target) || len(p.hidden.within(target)) > 0
}

func (p *plan) isHidden(info fs.FileInfo) bool {
	return slices.ContainsFunc(p.hiddenFiles, func(hidden fs.FileInfo) bool { return os.SameFile(hidden, info) })
}

// allow gives access to a path but for the holes in it, and reports whether it has any.
func (p *plan) allow(path string, allowed access, holes places) (split bool) {
	info, err := os.Lstat(path)
	if err != nil || info.Mode().Type() == fs.ModeSymlink || holes.hold(path) || p.isHidden(info) {
		return false
	}
	holes = holes.within(path)
	if len(holes) == 0 {
		p.rules = append(p.rules, rule{path, allowed})
		return false
	}
	// The right to list a folder is also for those in it.
	if !slices.ContainsFunc(holes, isFolder) {
		p.rules = append(p.rules, rule{path, allowed & listAccess})
	}
	entries, _ := os.ReadDir(path) // what cannot be listed is not given
	for _, entry := range entries {
		p.allow(filepath.Join(path, entry.Name()), allowed, holes)
	}
	return true
}
