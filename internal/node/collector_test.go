package node

import "testing"

func TestOnlyASmallHeapGetsMoreRoomThanGoGives(t *testing.T) {
	for live, want := range map[int64]int{0: 400, 2 << 20: 400, 12 << 20: 200, 24 << 20: 100, 36 << 20: 60, 64 << 20: 80, 2 << 30: 90} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d MiB live, GOGC is %d, want %d", live>>20, got, want)
		}
	}
}
