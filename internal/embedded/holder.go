package embedded

import "time"

// Process is the one that holds a data folder.
type Process struct {
	PID     int
	Host    string
	Started time.Time
	// HTTP is the URL given to [Server.Announce], or "" while the process is starting.
	HTTP string
}

// Holder returns the process that holds a data folder, or [ErrNotRunning].
func Holder(dir string) (Process, error) {
	h, err := liveHolder(dir)
	return Process{PID: h.PID, Host: h.Host, Started: h.Started, HTTP: h.HTTP}, err
}
