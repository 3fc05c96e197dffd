//go:build unix

package cluster

import (
	"strings"

	"github.com/toolberth/toolberth/internal/testkit/natstest"
)

// Link is one client's network: a TCP proxy to each node.
type Link []*natstest.Proxy

// NewLink returns a link that works.
func (c *Cluster) NewLink() Link {
	c.tb.Helper()
	var l Link
	for _, n := range c.Nodes {
		l = append(l, natstest.NewProxy(c.tb, n.Addr))
	}
	return l
}

// URL lists every node, as reached through the link.
func (l Link) URL() string {
	var urls []string
	for _, p := range l {
		urls = append(urls, p.URL())
	}
	return strings.Join(urls, ",")
}

// Cut closes the link's connections, and new ones, until [Link.Restore].
func (l Link) Cut() { l.each((*natstest.Proxy).Cut) }

// Freeze holds back the link's bytes until [Link.Restore], which delivers them late.
func (l Link) Freeze() { l.each((*natstest.Proxy).Freeze) }

// BlackHole makes the link's open connections half-open for good. New ones work.
func (l Link) BlackHole() { l.each((*natstest.Proxy).BlackHole) }

// Restore ends a cut or a freeze.
func (l Link) Restore() { l.each((*natstest.Proxy).Restore) }

func (l Link) each(f func(*natstest.Proxy)) {
	for _, p := range l {
		f(p)
	}
}
