package setup

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/toolberth/toolberth/internal/atomicfile"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/setup/edit"
)

var errChanged = errors.New("another program keeps writing it; close the client and try again")

func checkWritable(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil || f.Close() != nil || info.Mode()&0o200 == 0 { // root may open anything
		return errors.New("the file is read-only")
	}
	return nil
}

// readDocument reads a file for editing. Its errors leave the path to the caller.
func readDocument(path string) (*edit.Document, error) {
	data, err := config.Read(path)
	if err != nil {
		return nil, err
	}
	if err := config.CheckSyntax(path, data); errors.Is(err, config.ErrEmpty) {
		return new(edit.Document), nil
	} else if err != nil {
		return nil, err
	}
	return edit.Parse(path, data)
}

// editFile lets change edit a file, and if it did, replaces it. A backup is named for whose it is; with "" none is made.
// Clients write their files while they run, so it starts again if that happens meanwhile.
func editFile(dataDir, whose, path string, change func(*edit.Document) error) error {
	for range 5 {
		doc, err := readDocument(path)
		if err != nil {
			return err
		}
		old := doc.Bytes()
		if err := change(doc); err != nil || bytes.Equal(old, doc.Bytes()) {
			return err
		}
		if err := checkWritable(path); err != nil {
			return err
		}
		if whose != "" {
			if err := backUp(dataDir, whose, path, old); err != nil {
				return fmt.Errorf("backing it up: %w", err)
			}
		}
		if err := replaceFile(path, doc.Bytes(), old); !errors.Is(err, errChanged) {
			return err
		}
	}
	return errChanged
}

// replaceFile writes a file so that a reader or a crash finds the old content or the new. It keeps
// a symbolic link, the mode and the owner; a new file is private. Unless old is nil, the file must hold it.
func replaceFile(path string, data, old []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	fill := func(temp *os.File) error {
		_, err := temp.Write(data)
		if info, statErr := os.Stat(path); statErr == nil {
			err = errors.Join(err, keepOwner(temp, info), temp.Chmod(info.Mode().Perm()))
		}
		return err
	}
	return atomicfile.Replace(path, fill, func() error {
		if now, _ := os.ReadFile(path); old != nil && !bytes.Equal(now, old) {
			return errChanged
		}
		return nil
	})
}
