package node

import "github.com/toolberth/toolberth/internal/embedded"

// SecretFiles returns the files and folders that would give a child the fleet. Those that
// are not in use are "". The default data folder counts even if it is another fleet's.
func (o FleetOptions) SecretFiles() []string {
	own, _ := DataDir(o.DataDir) // a user with no home has none
	usual, _ := embedded.DefaultDir()
	return []string{own, usual, o.KeyFile, o.NATS.Creds, o.NATS.NKey, o.NATS.Key}
}

// paths returns the config files, and the files that they read. Call it before follow.
func (c *configFollower) paths() []string {
	if c.files == nil {
		return nil
	}
	return c.files.Paths()
}
