package background

import (
	"os"
	"sync"
)

// maxLog is the size at which a log makes way for a new one. One old one is kept.
const maxLog = 2 << 20

// Log is a background serve's log file.
type Log struct {
	path string

	mu   sync.Mutex
	file *os.File
	size int64
}

// OpenLog opens a data folder's log to add to it. The caller closes it.
func OpenLog(dir string) (*Log, error) {
	if err := makeFolder(dir); err != nil {
		return nil, err
	}
	l := &Log{path: LogFile(dir)}
	return l, l.open()
}

func (l *Log) open() (err error) {
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return err
	}
	info, err := l.file.Stat()
	if err == nil {
		l.size = info.Size()
	}
	return err
}

// Write adds a line.
func (l *Log) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size+int64(len(line)) > maxLog {
		_ = l.file.Close()
		if os.Rename(l.path, l.path+".1") != nil {
			_ = os.Truncate(l.path, 0) // Windows does not rename a file that someone is reading
		}
		if err := l.open(); err != nil {
			return 0, err
		}
	}
	n, err := l.file.Write(line)
	l.size += int64(n)
	return n, err
}

// Close closes the file.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.file.Close()
}
