package events

import (
	"encoding/base64"
	"errors"
	"strings"
	"time"
)

// ApprovalSettings are a server's settings for the calls that its rules hold for a person.
type ApprovalSettings struct {
	// Timeout is how long a call waits before it is denied: 15 minutes if zero.
	Timeout Duration `json:"timeout,omitempty"`
	Webhook *Webhook `json:"webhook,omitempty"`
}

// Webhook is told of each call that begins to wait.
type Webhook struct {
	URL string `json:"url"`
	// Secret signs the posts. After "whsec_" it is the key in base64, and otherwise the key itself.
	Secret string `json:"secret"`
	// Guarded is as in [Endpoint].
	Guarded bool `json:"guarded,omitempty"`
}

// Key returns the key that the secret stands for.
func (w Webhook) Key() (key []byte, err error) {
	const shortest = 16
	key = []byte(w.Secret)
	if encoded, ok := strings.CutPrefix(w.Secret, "whsec_"); ok {
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	}
	if err != nil || len(key) < shortest {
		return nil, errors.New(`a webhook's secret must be a key of at least 16 bytes, as text, or in base64 after "whsec_"`)
	}
	return key, nil
}

// ApprovalRequest is a call that a rule has held, as an admin sees it. Its ID is that of its task.
type ApprovalRequest struct {
	ID     string `json:"id"`
	Caller string `json:"caller"`
	// Person is what people call a caller who signed in at an identity provider.
	Person string `json:"person,omitempty"`
	Server string `json:"server"`
	Tool   string `json:"tool"`
	// Description is the start of the tool's, as it was when the call was held.
	Description string `json:"description,omitempty"`
	// Arguments are what the server will be sent. A list leaves out large ones.
	Arguments      Raw `json:"arguments,omitempty"`
	ArgumentsBytes int `json:"argumentsBytes"`
	// Extra is an object of the call's other params, such as _meta, if it has any that the server
	// will be sent. Headers names its forwarded headers. Both come and go with Arguments.
	Extra   Raw      `json:"extra,omitempty"`
	Headers []string `json:"headers,omitempty"`
	// Reason is the rule's.
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// Own marks a call that the admin who asked may not allow, because it is hers.
	Own      bool      `json:"own,omitempty"`
	Decision *Decision `json:"decision,omitempty"`
}

// Decision is what an admin made of a call that was held.
type Decision struct {
	Allowed bool `json:"allowed"`
	// By and Person are as Caller and Person in [ApprovalRequest].
	By     string    `json:"by"`
	Person string    `json:"person,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Time   time.Time `json:"time"`
}
