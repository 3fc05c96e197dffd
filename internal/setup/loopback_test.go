package setup

import "testing"

func TestAServerThatMayBeOnThisMachineIsNotShared(t *testing.T) {
	t.Parallel()
	for host, want := range map[string]string{"localhost": bySession, "[::1]": bySession, "0.0.0.0": bySession, "app.localhost": bySession, "mcp.example": ""} {
		if got := (endpoint{URL: "http://" + host + ":3000/mcp"}).sharing(); got != want {
			t.Errorf("%s is shared by %q, want %q", host, got, want)
		}
	}
}
