package natsapi

import (
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestAPIMessagesKeepTheirFormat(t *testing.T) {
	goldentest.Pin[request](t, "api-request")
	goldentest.Pin[[]response](t, "api-replies")
	goldentest.Pin[taskRequest](t, "api-task-request")
	goldentest.Pin[notification](t, "api-note")
}
