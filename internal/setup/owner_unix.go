//go:build unix

package setup

import (
	"io/fs"
	"os"
	"syscall"
)

// keepOwner gives a file the owner of the one that it replaces, which differs under sudo.
func keepOwner(f *os.File, replaced fs.FileInfo) error {
	stat, ok := replaced.Sys().(*syscall.Stat_t)
	if !ok {
		return nil
	}
	err := f.Chown(int(stat.Uid), int(stat.Gid))
	if int(stat.Uid) == os.Geteuid() {
		return nil // the group may be one that the user has left
	}
	return err
}
