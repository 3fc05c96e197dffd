package embedded

import "net/url"

// MakeKey is [ReadKey] for a process that runs no server: it makes the folder and
// its key if they are missing.
func MakeKey(dir string) (string, error) {
	if key, err := ReadKey(dir); err == nil {
		return key, nil
	}
	f, err := openFolder(dir, "")
	if err != nil {
		return "", err
	}
	return f.key, f.lock.Close()
}

// Owns reports whether a NATS URL carries a data folder's own login, and so can
// only be meant for that folder's server.
func Owns(dir, natsURL string) bool {
	login, err := readCredentials(dir)
	u, urlErr := url.Parse(natsURL)
	if dir == "" || err != nil || urlErr != nil {
		return false
	}
	password, _ := u.User.Password()
	return password == login.Password
}
