package sandbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolberth/toolberth/events"
)

func TestAChildHasWhatIsListedAndAHomeOfItsOwn(t *testing.T) {
	dir := tree(t, "in/a", "out/a", "out/sub/a", "else/a", "out/way -> ../else", "one", "alias -> in")
	c := prober(dir, events.Sandbox{Read: under(dir, "alias"), Write: under(dir, "out", "one")})
	box, other := newBox(t, c), newBox(t, c)
	probe(t, box, dir,
		"can read in/a", "can list in", "can read /etc/passwd", "can write /dev/null",
		"can write out/new", "can move out/new to out/sub/new", "can remove out/a", "can write one",
		"can write $HOME/a", "can write $TMPDIR/a",
		"cannot write in/a", "cannot write in/new", "cannot truncate in/a", "cannot remove in/a", "cannot link in/a to out/b",
		"cannot read else/a", "cannot list .", "cannot write new", "cannot read out/way/a", "cannot move else/a to out/b",
		"cannot write "+other.home.path+"/a")
	if err := os.WriteFile(filepath.Join(dir, "new"), nil, 0o600); err != nil {
		t.Errorf("the parent is confined too: %v", err)
	}
}

func TestSecretFilesAreLeftOutOfAListedFolder(t *testing.T) {
	dir := tree(t, "state/data/key", "state/other/a", "work/mcp.json", "work/src/a", "keys/real", "conf/key -> ../keys/real",
		"conf/a", "way -> state/data", "denied/a", "kept/a")
	must(os.Link(filepath.Join(dir, "keys/real"), filepath.Join(dir, "keys/twin")))
	for _, listed := range []string{dir, "/"} {
		s := events.Sandbox{Read: []string{listed}, Write: []string{dir}, DenyRead: under(dir, "denied"), DenyWrite: under(dir, "kept")}
		c := prober(dir, s, "state/data", "work/mcp.json", "conf/key", "work/later.env")
		if split := sure(Check(c)); !slices.Contains(split, listed) {
			t.Errorf("the split folders are %q, want %s", split, listed)
		}
		box, other := newBox(t, c), newBox(t, c)
		probe(t, box, dir,
			"can read state/other/a", "can write work/src/new", "can list work", "can write conf/a", "can read kept/a",
			"cannot read state/data/key", "cannot list state/data", "cannot read way/key", "cannot write state/data/new",
			"cannot read conf/key", "cannot read keys/real", "cannot read keys/twin", "cannot remove conf/key",
			"cannot read work/mcp.json", "cannot write work/mcp.json", "cannot move work/src/a to work/mcp.json", "cannot write work/later.env",
			"cannot move state to work/src/state", "cannot link state/data/key to work/src/key",
			"cannot read denied/a", "cannot write kept/a", "cannot list "+other.home.path,
			fmt.Sprintf("cannot read /proc/%d/cmdline", os.Getpid()))
	}
}

func TestAChildGetsNothingOfItsParentsProcess(t *testing.T) {
	dir := tree(t, "key")
	file := sure(os.Open(filepath.Join(dir, "key")))
	defer file.Close()
	inherited := sure(unix.FcntlInt(file.Fd(), unix.F_DUPFD, 500)) // as after `500<key` in a shell
	defer unix.Close(inherited)
	box := newBox(t, prober(dir, events.Sandbox{Read: []string{"/proc"}}))
	parent := fmt.Sprint(os.Getpid())
	acts := []string{
		"can read /proc/self/environ", "cannot read /proc/" + parent + "/environ", "cannot open /proc/" + parent + "/mem",
		fmt.Sprintf("cannot read /proc/%s/fd/%d", parent, inherited), fmt.Sprint("cannot descriptor ", inherited),
		"can limits 0", "cannot limits " + parent,
	}
	if box.version >= withSignals {
		acts = append(acts, "cannot signal "+parent)
	}
	probe(t, box, dir, acts...)
	if sure(unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0)) != 0 {
		t.Error("the parent's memory is open to a child while the thread that started it lasts")
	}
}

func TestAChildHasTheNetworkOnlyIfAllowedAndNoSocketOfOthers(t *testing.T) {
	dir := tree(t)
	listen := func(network, address string) string {
		l := sure(net.Listen(network, address))
		t.Cleanup(func() { _ = l.Close() })
		return l.Addr().String()
	}
	// The folder of a test can be too long for a socket's address.
	sockets := sure(os.MkdirTemp("", "s"))
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	tcp, named, abstract := listen("tcp", "127.0.0.1:0"), listen("unix", sockets+"/s"), listen("unix", "@"+sockets)
	udp := sure(net.ListenPacket("udp", "127.0.0.1:0"))
	defer udp.Close()

	// The oldest kernel has the filter do what Landlock does in the newest.
	for _, v := range []version{withTruncate, kernelVersion()} {
		for network, may := range map[bool]string{false: "cannot", true: "can"} {
			box := newBox(t, prober(dir, events.Sandbox{Write: []string{sockets}, Network: network}))
			box.version = v
			probe(t, box, dir, may+" tcp "+tcp, may+" udp "+udp.LocalAddr().String(), "cannot unix "+named, "cannot unix "+abstract,
				fmt.Sprint("can pair ", unix.SOCK_STREAM), fmt.Sprint("cannot pair ", unix.SOCK_DGRAM))
		}
	}
	if kernelVersion() >= withUnixSockets {
		probe(t, newBox(t, prober(dir, events.Sandbox{Write: []string{named}})), dir, "can unix "+named, "can listen $TMPDIR/s", "can unix $TMPDIR/s")
	}
}

func TestAListedPathThatCannotBeGivenIsRefused(t *testing.T) {
	dir := tree(t, "data/key", "way -> data", "out/sub -> ../else", "else/a")
	for want, s := range map[string]events.Sandbox{
		"does not exist":                 {Read: under(dir, "absent")},
		"a.json, which does not exist":   {Write: under(dir, "a.json")},
		"data/new, which is denied":      {Write: under(dir, "data/new")},
		"data/key, which is denied":      {Read: under(dir, "data/key")},
		"way, which is denied":           {Write: under(dir, "way")},
		"not an absolute path":           {Read: []string{"relative"}},
		"the worker's own":               {Read: []string{"/proc/self"}},
		"link that the server could":     {Read: under(dir, "out/sub"), Write: under(dir, "out")},
		"write lists " + dir + "/out/su": {Write: under(dir, "out", "out/sub")},
		"cannot be reached":              {Read: under(dir, "else/a/b")},
	} {
		_, err := New(prober(dir, s, "data"))
		refusal, ok := errors.AsType[*Error](err)
		if !ok || !strings.Contains(err.Error(), want) || refusal.Missing != strings.HasSuffix(want, "does not exist") {
			t.Errorf("%v: got %v, want %q", &s, err, want)
		}
	}
	for _, v := range []version{0, withTruncate - 1} {
		if supports(v) == nil {
			t.Errorf("Landlock %d is taken to be enough", v)
		}
	}
}

func TestAChildReadsItsInstallationAndNothingBesideIt(t *testing.T) {
	dir := tree(t, ".local/bin/node -> ../../node/bin/node", ".local/share/secret", "node/bin/node", "node/lib/a", "node/secret",
		"app/server.js", "app/.env", "node_modules/dep/a", "venv/lib/a", "python/bin/python", "python/lib/a", "venv/bin/tool",
		".npm/_cacache/content-v2/a", ".npm/_cacache/index-v5/a", ".npm/_npx/a", ".npmrc")
	must(os.WriteFile(filepath.Join(dir, "venv/bin/tool"), []byte("#!"+dir+"/python/bin/python -u\n"), 0o700))
	must(os.WriteFile(filepath.Join(dir, ".npmrc"), []byte("@a:registry=https://a.test\r\nregistry=https://u:secret@b.test\n//a.test/:_authToken=secret\n"), 0o600))
	boxFor := func(program string, args ...string) *Box {
		c := prober(dir, events.Sandbox{Read: []string{sure(os.Executable())}})
		c.Program, c.Args, c.Env = filepath.Join(dir, program), args, map[string]string{"HOME": dir}
		return newBox(t, c)
	}
	probe(t, boxFor(".local/bin/node", "--flag", "app/server.js", "app/.env"), dir,
		"can read node/lib/a", "can read app/server.js", "can read node_modules/dep/a", "cannot write node/lib/a",
		"cannot read node/secret", "cannot read .local/share/secret", "cannot read app/.env", "cannot read .npm/_cacache/content-v2/a")
	probe(t, boxFor("venv/bin/tool", "app/.env"), dir, "can read venv/lib/a", "can read python/lib/a", "cannot read app/.env")

	npx := boxFor("node/bin/npx")
	probe(t, npx, dir, "can read $HOME/.npm/_cacache/content-v2/a", "cannot write $HOME/.npm/_cacache/content-v2/a",
		"can write $HOME/.npm/_cacache/index-v5/a", "cannot write .npm/_cacache/index-v5/a", "cannot write .npm/_npx/a", "cannot read .npmrc")
	if rc := string(sure(os.ReadFile(npx.home.path + "/.npmrc"))); !strings.Contains(rc, "@a:registry=https://a.test\n") || strings.Contains(rc, "secret") {
		t.Errorf("its .npmrc is:\n%s", rc)
	}
}

func TestAFolderToWriteIsMadeAtTheStartAndNotByACheck(t *testing.T) {
	dir := tree(t, "mcp.json")
	c := prober(dir, events.Sandbox{Read: under(dir, ".", "out"), Write: under(dir, "out", "a/.state")}, "mcp.json")
	if _, err := Check(c); err != nil || isFolder(filepath.Join(dir, "out")) {
		t.Errorf("a check made the folder, or gave %v", err)
	}
	probe(t, newBox(t, c), dir, "can write out/new", "can write a/.state/new", "cannot write a/new")
}

func TestNpxKeepsACacheThatIsListedAndGetsNoCopyThroughALinkInIt(t *testing.T) {
	dir := tree(t, "data/key", ".npm/_cacache/index-v5 -> ../../data", "bin/npx")
	must(unix.Mkfifo(filepath.Join(dir, ".npmrc"), 0o600)) // which must not hold up the start
	npx := func(write ...string) *Box {
		c := prober(dir, events.Sandbox{Read: []string{sure(os.Executable())}, Write: under(dir, write...)}, "data")
		c.Program, c.Env = filepath.Join(dir, "bin/npx"), map[string]string{"HOME": dir}
		return newBox(t, c)
	}
	probe(t, npx(".npm"), dir, "cannot read $HOME/.npm/_cacache/index-v5/key", "can write $HOME/.npm/kept", "can read .npm/kept")
	other := npx()
	if isFolder(other.home.path + "/.npm") {
		t.Error("another server has a copy of what the link leads to")
	}
	if other.Inherit(nil)["npm_config_offline"] != "true" {
		t.Error("npm is not told that it has no network")
	}
}

func TestAHomeEndsWithItsChildOrWithTheNextStart(t *testing.T) {
	c := prober(tree(t), events.Sandbox{})
	ended, killed, running := newBox(t, c), newBox(t, c), newBox(t, c)
	must(os.MkdirAll(ended.home.path+"/a/b", 0o700))
	must(os.Chmod(ended.home.path+"/a", 0))
	ended.Close()
	must(unix.Flock(int(killed.home.lock.Fd()), unix.LOCK_UN))
	newBox(t, c)
	for box, want := range map[*Box]bool{ended: false, killed: false, running: true} {
		if isFolder(box.home.path) != want {
			t.Errorf("%s is there: %t", box.home.path, !want)
		}
	}
}
