package netaddr

import (
	"strings"
	"testing"
)

func TestOnlyACertainLoopbackEarnsTrust(t *testing.T) {
	t.Parallel()
	for want, hosts := range map[struct{ is, mayBe bool }]string{
		{true, true}:   "localhost 127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1",
		{false, true}:  "LocalHost localhost. app.localhost 127.0.0.1. 0.0.0.0 :: ::ffff:0.0.0.0",
		{false, false}: " localhost.example notlocalhost 127.0.0.1.example 10.0.0.1 203.0.113.1",
	} {
		for host := range strings.SplitSeq(hosts, " ") {
			if is, mayBe := IsLoopback(host), MayBeLoopback(host); is != want.is || mayBe != want.mayBe {
				t.Errorf("%q: is %v and may be %v, want %+v", host, is, mayBe, want)
			}
		}
	}
}
