package logthrottle

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheFirstFailureAfterAQuietTimeWarns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s Throttle
		for i, step := range []struct {
			after time.Duration
			want  slog.Level
		}{{0, slog.LevelWarn}, {59 * time.Second, slog.LevelDebug}, {59 * time.Second, slog.LevelDebug}, {time.Minute, slog.LevelWarn}} {
			<-time.After(step.after)
			if got := s.Level(time.Minute); got != step.want {
				t.Errorf("failure %d is logged at %v, want %v", i, got, step.want)
			}
		}
	})
}
