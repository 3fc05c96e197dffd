package gatewaybus

import (
	"errors"
	"testing"

	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/gateway/link"
	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestAStoredTextKeepsItsFormat(t *testing.T) {
	goldentest.Pin[spillHead](t, "spill-head")
	const stored = `{"v":1,"token":"k","server":"s","tool":"t","limit":1000}` + "\n\x02\x04hi"
	var uncounted budget.Reservation
	room := uncounted.Arguments(t.Context())
	if text, from, err := decodeSpill([]byte(stored), "k", room); text != "hi" || from != (link.Origin{Server: "s", Tool: "t", Limit: 1000}) || err != nil {
		t.Error(text, from, err)
	}
	if _, _, err := decodeSpill([]byte(stored), "other", room); !errors.Is(err, link.ErrNoSpill) {
		t.Errorf("for another token: %v", err)
	}
}
