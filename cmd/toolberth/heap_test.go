package main

import "testing"

func TestOnlyASmallHeapGetsMoreRoomThanGoGives(t *testing.T) {
	for live, want := range map[int64]int{0: 400, 2 << 20: 400, 8 << 20: 200, 16 << 20: 100, 32 << 20: 50, 64 << 20: 70, 2 << 30: 90} {
		if got := gcPercent(live); got != want {
			t.Errorf("with %d MiB live, GOGC is %d, want %d", live>>20, got, want)
		}
	}
}
