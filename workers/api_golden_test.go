package workers

import (
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestAPIMessagesKeepTheirFormat(t *testing.T) {
	goldentest.Pin[apiRequest](t, "api-request")
	goldentest.Pin[[]apiReply](t, "api-replies")
	goldentest.Pin[apiNote](t, "api-note")
}
