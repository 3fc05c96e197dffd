package workers_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/testkit/mcptest"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestAWebhookIsToldOfAHeldCallUntilItTakesIt(t *testing.T) {
	t.Parallel()
	const key = "a key of enough bytes"
	var posts atomic.Int32
	bodies := make(chan string, 100)
	hook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(key))
		mac.Write([]byte(r.Header.Get("webhook-id") + "." + r.Header.Get("webhook-timestamp") + "." + string(body)))
		if r.URL.Path != "/hook" || r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) {
			t.Errorf("%s got the headers %v", r.URL.Path, r.Header)
		}
		if posts.Add(1) == 1 {
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			return
		}
		bodies <- string(body)
	}))
	t.Cleanup(hook.Close)
	f := startApproving(t, mcptest.Modern, func(s *events.Spec) {
		s.Approvals = &events.ApprovalSettings{Webhook: &events.Webhook{URL: hook.URL + "/hook", Secret: "whsec_" + base64.StdEncoding.EncodeToString([]byte(key))}}
	})
	id := mustStart(t, f.Client, taskCall("echo", `{"word":"swordfish"}`))
	body := waittest.Receive(t, bodies)
	if gjson.Get(body, "data.id").Str != id || gjson.Get(body, "type").Str != "approval.requested" || strings.Contains(body, "swordfish") {
		t.Errorf("the webhook got %s", body)
	}
	if f.held().ID != id {
		t.Error("the call is not held any more")
	}
	f.wantRuns(0)
}
