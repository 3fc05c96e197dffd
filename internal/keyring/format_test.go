package keyring

import (
	"testing"

	"github.com/toolberth/toolberth/internal/testkit/goldentest"
)

func TestAnAnswerToTheRollKeepsItsFormat(t *testing.T) { goldentest.Pin[answer](t, "answer") }
