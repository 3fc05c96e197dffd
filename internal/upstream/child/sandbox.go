package child

import (
	"path/filepath"

	"github.com/toolberth/toolberth/internal/descriptors"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/upstream/sandbox"
)

// boxDescriptors is what a sandbox costs: the lock on its private home.
const boxDescriptors = 1

// CheckSandbox is [sandbox.Check] for a command that has one.
func CheckSandbox(c Command) (split []string, err error) {
	path, _ := lookPath(c.Name, c.Dir, c.environment()) // Locate reports that
	return sandbox.Check(c.confined(path))
}

func (c Command) confined(path string) sandbox.Child {
	dir, _ := filepath.Abs(c.Dir) // with no working folder, the start fails
	return sandbox.Child{Sandbox: *c.Sandbox, SecretFiles: c.SecretFiles, Program: path, Args: c.Args, Dir: dir, Env: environ.Parse(c.environment())}
}

func startConfined(c Command, path string) (*Process, error) {
	if err := descriptors.Process.Take(descriptors.Upstream, boxDescriptors); err != nil {
		return nil, err
	}
	box, err := sandbox.New(c.confined(path))
	if err != nil {
		descriptors.Process.Release(descriptors.Upstream, boxDescriptors)
		return nil, err
	}
	c.Inherited = box.Inherit(c.inherited())
	p, err := start(c, path, box.Start)
	if err != nil {
		closeBox(box)
		return nil, err
	}
	p.box = box
	return p, nil
}

func closeBox(box *sandbox.Box) {
	box.Close()
	descriptors.Process.Release(descriptors.Upstream, boxDescriptors)
}
