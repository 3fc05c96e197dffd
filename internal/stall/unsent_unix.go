//go:build linux || darwin

package stall

import "golang.org/x/sys/unix"

func setMaxUnsent(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent)
}
