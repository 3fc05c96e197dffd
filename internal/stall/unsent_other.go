//go:build !linux && !darwin

package stall

func setMaxUnsent(uintptr) {}
