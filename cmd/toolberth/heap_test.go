package main

import "testing"

func TestOnlyASmallHeapGetsMoreRoomThanGoGives(t *testing.T) {
	for live, want := range map[int64]int{0: 300, 2 << 20: 300, 6 << 20: 200, 12 << 20: 100, 24 << 20: 50, 64 << 20: 80, 2 << 30: 90} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d MiB live, GOGC is %d, want %d", live>>20, got, want)
		}
	}
}
