package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/toolberth/toolberth/internal/seal"
)

// format is the version of the folder's layout and of every file in it.
const format = 1

// The folder's entries.
const (
	formatFile      = "format"
	lockFile        = "lock"
	keyFile         = "fleet.key"
	credentialsFile = "credentials.json"
	workersFile     = "workers.json"
	holderFile      = "holder.json"
	// storeDir is the name that NATS gives its store.
	storeDir = "jetstream"
)

// credentials are the operator's NATS login.
type credentials struct {
	User     string `json:"user"`
	Password string `json:"password"`
}

// folder is a data folder whose lock this process holds.
type folder struct {
	dir         string
	lock        *flock.Flock
	key         string
	credentials credentials
}

// DefaultDir returns the data folder that is used when none is named.
func DefaultDir() (string, error) { return defaultDir(runtime.GOOS) }

func defaultDir(system string) (string, error) {
	variable, inHome := "XDG_STATE_HOME", ".local/state"
	switch system {
	case "darwin":
		inHome = "Library/Application Support"
	case "windows":
		variable, inHome = "LocalAppData", "AppData/Local"
	}
	if base := os.Getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "toolberth"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("find the default data folder: %w; name one with --data", err)
	}
	return filepath.Join(home, inHome, "toolberth"), nil
}

// openFolder locks dir, and makes whatever a first start needs. The fleet key is
// the one given, or with "" the folder's own.
func openFolder(dir, key string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the data folder: %w; name another with --data", err)
	}
	f := &folder{dir: dir, key: key, lock: flock.New(filepath.Join(dir, lockFile))}
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w; name another with --data", err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by %s; stop it, or name another folder with --data", dir, describeHolder(dir))
	}
	if err := f.load(); err != nil {
		return nil, errors.Join(err, f.lock.Close())
	}
	return f, nil
}

func (f *folder) load() error {
	err := checkFormat(f.dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = writeFile(f.dir, formatFile, []byte(strconv.Itoa(format)+"\n"))
	}
	if err != nil {
		return err
	}
	// A volume that belongs to another user cannot be changed. It is still safe:
	// each secret is 0600, and NATS makes its store 0700.
	_ = os.Chmod(f.dir, 0o700) //nolint:gosec // a folder needs its search bit
	if err := f.loadKey(); err != nil {
		return err
	}
	if f.credentials, err = readCredentials(f.dir); errors.Is(err, fs.ErrNotExist) {
		// Nothing stored depends on the login, so deleting it is how to change it.
		f.credentials = credentials{User: "operator", Password: rand.Text()}
		return writeJSON(f.dir, credentialsFile, f.credentials)
	}
	return err
}

func (f *folder) loadKey() error {
	stored, err := ReadKey(f.dir)
	switch {
	case err == nil && f.key != "" && !sharesKey(stored, f.key):
		return fmt.Errorf("wrong fleet key: TOOLBERTH_KEY or --key-file differs from the data folder's own key %s, as it does after the key was rotated; leave it out, or name another folder with --data",
			filepath.Join(f.dir, keyFile))
	case !errors.Is(err, fs.ErrNotExist):
		f.key = stored
		return err
	case f.key != "":
		return nil // it stays out of the folder, and the store refuses a wrong one
	}
	// The key is written before the store is made, so a store without one has lost it.
	store := filepath.Join(f.dir, storeDir)
	if _, err := os.Stat(store); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("the fleet key %s is missing, and the store beside it cannot be read without it; restore the key, give it with --key-file or TOOLBERTH_KEY, or move %s away to start afresh",
			filepath.Join(f.dir, keyFile), store)
	}
	f.key = seal.Generate()
	return writeFile(f.dir, keyFile, []byte(f.key+"\n"))
}

// checkFormat refuses a folder that this version may not understand.
func checkFormat(dir string) error {
	path := filepath.Join(dir, formatFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("read the data folder's format: %w", err)
	}
	found, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || found < 1 {
		return fmt.Errorf("%s does not hold a format number; if %s is a toolberth data folder, delete that file", path, dir)
	}
	if found > format {
		return fmt.Errorf("the data folder %s has format %d, and this toolberth knows only up to %d; upgrade toolberth", dir, found, format)
	}
	return nil
}

// ReadKey returns the text of a data folder's fleet key, whether or not a server
// is running there. If there is none, the error matches [fs.ErrNotExist].
func ReadKey(dir string) (string, error) {
	if err := checkFormat(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	path := filepath.Join(dir, keyFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read the fleet key: %w", err)
	}
	if _, err := seal.Parse(string(text)); err != nil {
		return "", fmt.Errorf("the fleet key %s is damaged; restore it, or move the data folder away to start afresh", path)
	}
	return strings.TrimSpace(string(text)), nil
}

func readCredentials(dir string) (credentials, error) {
	path := filepath.Join(dir, credentialsFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return credentials{}, fmt.Errorf("read the NATS credentials: %w", err)
	}
	var c credentials
	// An empty login would turn authentication off.
	if json.Unmarshal(data, &c) != nil || c.User == "" || c.Password == "" {
		return credentials{}, fmt.Errorf("the NATS credentials %s are damaged; delete the file, and `toolberth serve` makes new ones", path)
	}
	return c, nil
}
