package secondcopy

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// fault is something wrong with one of a stream's files.
type fault struct {
	stream, path string
	what         string
	// loses says that messages may have gone which were acknowledged and synced.
	loses bool
	// mend makes the files fit for NATS to load.
	mend func() error
}

func (f fault) String() string { return f.path + " " + f.what }

// storeFiles is the folder that NATS keeps its store in.
type storeFiles string

func (s storeFiles) stream(name string) string {
	return filepath.Join(string(s), "$G", "streams", name)
}

// list returns the names in a folder, of which a missing one has none.
func list(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names, err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// inspect reads all of a stream's files, and changes none.
func (s storeFiles) inspect(stream string) ([]fault, error) {
	dir := s.stream(stream)
	if !exists(dir) {
		return nil, nil
	}
	faults, err := inspectBlocks(stream, filepath.Join(dir, "msgs"))
	if err != nil {
		return nil, err
	}
	if sound, err := soundSettings(dir, stream); err != nil {
		return nil, err
	} else if !sound {
		// A stream that is made over its old blocks takes them up.
		faults = append(faults, fault{stream, dir, "has damaged settings", false, func() error {
			return errors.Join(os.RemoveAll(filepath.Join(dir, "meta.inf")), os.RemoveAll(filepath.Join(dir, "meta.sum")))
		}})
	}
	consumers, err := s.consumers(stream)
	for _, name := range consumers {
		path := s.consumer(stream, name)
		if sound, err := soundSettings(path, stream+"/"+name); err != nil {
			return nil, err
		} else if !sound {
			faults = append(faults, fault{stream, path, "has damaged settings", false, func() error { return os.RemoveAll(path) }})
		}
	}
	return faults, err
}

func (s storeFiles) consumers(stream string) ([]string, error) { return list(s.consumer(stream, "")) }

func (s storeFiles) consumer(stream, name string) string {
	return filepath.Join(s.stream(stream), "obs", name)
}

// soundSettings holds the settings of a stream or a consumer against their checksum.
func soundSettings(dir, name string) (bool, error) {
	settings, err := os.ReadFile(filepath.Join(dir, "meta.inf"))
	var sum []byte
	if err == nil {
		sum, err = os.ReadFile(filepath.Join(dir, "meta.sum"))
	}
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	h := newHash(name)
	h.Write(settings)
	return hex.EncodeToString(h.Sum(nil)) == string(sum), err
}

func inspectBlocks(stream, dir string) (faults []fault, err error) {
	names, err := list(dir)
	if err != nil {
		return nil, err
	}
	var numbers []int
	for _, name := range names {
		if number, ok := strings.CutSuffix(name, ".blk"); ok {
			if n, err := strconv.Atoi(number); err == nil {
				numbers = append(numbers, n)
			}
		}
	}
	// The index would have NATS trust blocks that are no longer as it describes them.
	dropIndex := func() error { return os.RemoveAll(filepath.Join(dir, "index.db")) }
	if len(numbers) == 0 {
		return []fault{{stream, dir, "has no block of messages", true, dropIndex}}, nil
	}
	last := slices.Max(numbers)
	for _, n := range numbers {
		path := filepath.Join(dir, strconv.Itoa(n)+".blk")
		b, err := readBlock(path, stream, n)
		if err != nil {
			return nil, err
		}
		at := b.firstFault()
		f := fault{stream, path, fmt.Sprintf("has a bad record at byte %d", at), true, func() error {
			if err := dropIndex(); err != nil {
				return err
			}
			return salvageBlock(path, stream, n)
		}}
		switch {
		case len(b.data) == 0 && n != last:
			f.what, f.loses = "is empty", false // or NATS was about to remove it
		case at < 0:
			continue
		case n == last && b.tornAt(at):
			f.what, f.loses = fmt.Sprintf("ends in an unfinished write at byte %d", at), false
		}
		faults = append(faults, f)
	}
	return faults, nil
}

func readBlock(path, stream string, number int) (block, error) {
	data, err := os.ReadFile(path)
	return block{data, newHash(fmt.Sprintf("%s-%d", stream, number))}, err
}

// salvageBlock leaves a block its sound records, where NATS would drop all after a bad one.
func salvageBlock(path, stream string, number int) error {
	b, err := readBlock(path, stream, number)
	if err != nil {
		return err
	}
	sound := b.salvage()
	if len(sound) == b.firstFault() {
		return os.Truncate(path, int64(len(sound))) // which needs no room on the disk
	}
	return replaceBlock(path, sound)
}

func replaceBlock(path string, data []byte) error {
	temp, err := os.CreateTemp(filepath.Dir(filepath.Dir(path)), "salvage-*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}
