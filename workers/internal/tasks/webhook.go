package tasks

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// postTimeout bounds one post to a webhook.
const postTimeout = 8 * time.Second

// notice is the body of a post, laid out as Standard Webhooks advises. It has no arguments,
// since whoever runs a chat service is not the tenant's admin.
type notice struct {
	Type      string     `json:"type"`
	Timestamp time.Time  `json:"timestamp"`
	Data      noticeData `json:"data"`
}

type noticeData struct {
	ID      string    `json:"id"`
	Tenant  string    `json:"tenant"`
	Caller  string    `json:"caller"`
	Person  string    `json:"person,omitempty"`
	Server  string    `json:"server"`
	Tool    string    `json:"tool"`
	Reason  string    `json:"reason,omitempty"`
	Expires time.Time `json:"expires"`
}

// WebhookClient returns a client for one post, under the address guard or not.
type WebhookClient func(guarded bool) (*http.Client, error)

// postWebhook posts once. Its error never quotes the URL, which may be a secret.
func postWebhook(ctx context.Context, newClient WebhookClient, hook events.Webhook, r *record, now time.Time) error {
	key, err := hook.Key()
	if err != nil {
		return err
	}
	client, err := newClient(hook.Guarded)
	if err != nil {
		return err
	}
	client.Timeout, client.CheckRedirect = postTimeout, func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	body, err := rawjson.Marshal(notice{"approval.requested", r.Created, noticeData{
		ID: r.ID, Tenant: r.Tenant, Caller: r.Caller, Person: r.Approval.Person, Server: r.Server, Tool: r.Name,
		Reason: r.Approval.Reason, Expires: r.Approval.Expires,
	}})
	if err != nil {
		return err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return errors.New("its URL cannot be read")
	}
	timestamp, mac := strconv.FormatInt(now.Unix(), 10), hmac.New(sha256.New, key)
	mac.Write(append([]byte(r.ID+"."+timestamp+"."), body...))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Webhook-Id", r.ID)
	req.Header.Set("Webhook-Timestamp", timestamp)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	resp, err := client.Do(req)
	if quoting, ok := errors.AsType[*url.Error](err); ok {
		return quoting.Err
	} else if err != nil {
		return err
	}
	_ = resp.Body.Close() // only the status counts
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", resp.StatusCode)
	}
	return nil
}
