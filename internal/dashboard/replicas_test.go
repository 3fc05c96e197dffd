package dashboard

import (
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
)

func TestAServersPageHasItsReplicas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.add("acme", events.Spec{Name: "s", Replicas: 2}, "echo")
	page := s.user(access.Token{Role: access.Read}).open("view=server&name=s").until("server.replicas.shortage", "the fleet has 1")
	is(t, page, "server.replicas.[wanted,ready,each.#.state]", `[2,1,["ready"]]`)
	is(t, page, "server.[replicasReady,replicasShort]", `["1 of 2",true]`)
}
