package owned

import (
	"slices"
	"time"
)

// Use is what keeps a server that starts on use awake.
type Use struct {
	// Busy says that a request or a subscription is in hand.
	Busy bool
	// Last is when one last ended that needed the connection. Refusals and polls do not.
	Last time.Time
}

// Use returns how the server is being used now.
func (u *Usage) Use() Use {
	u.mu.Lock()
	defer u.mu.Unlock()
	return Use{Busy: u.inHand > 0 || u.subscribed > 0, Last: u.lastNeeded}
}

// NoteNeed notes that a request needed the connection, whether or not it got one.
func (u *Usage) NoteNeed() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.lastNeeded = time.Now()
}

// Subscribe counts a subscription in, until end is called.
func (u *Usage) Subscribe() (end func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.subscribed++
	return func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.subscribed--
		u.lastNeeded = time.Now()
	}
}

// ForgetConn lets go of a connection that has ended, and keeps what it said of itself.
func (u *Usage) ForgetConn() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.conn != nil {
		info := u.conn.Info()
		u.conn, u.activity.Transport, u.activity.Protocol = nil, info.Transport, info.Protocol
	}
}

const (
	// MaxUsers bounds a record's Users.
	MaxUsers = 256
	// Everyone stands among them for all who used a child that could not list its own.
	Everyone = "*"
)

// NoteUser has the reconciler add a user of the child to the record, off the call's path.
func (u *Usage) NoteUser(user string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.newUsers = WithUsers(u.newUsers, user)
	u.noted.Raise()
}

// TakeUsers returns those that were noted since it was last called.
func (u *Usage) TakeUsers() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	taken := u.newUsers
	u.newUsers = nil
	return taken
}

// WithUsers returns a list of users with some more as its latest. Everyone lasts only
// until a user is named again, so it holds for one child.
func WithUsers(users []string, latest ...string) []string {
	users = slices.DeleteFunc(slices.Clone(users), func(user string) bool { return user == Everyone || slices.Contains(latest, user) })
	users = append(users, latest...)
	return users[max(0, len(users)-MaxUsers):]
}
