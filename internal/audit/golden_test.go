package audit

import (
	"testing"

	"github.com/toolberth/toolberth/internal/goldentest"
)

func TestMessagesKeepTheirFormat(t *testing.T) { goldentest.Pin[message](t, "batch") }
