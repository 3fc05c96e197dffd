package audit

import (
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestMessagesKeepTheirFormat(t *testing.T) { goldentest.Pin[message](t, "batch") }
