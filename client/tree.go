package client

import "hash/maphash"

// node is a persistent treap of servers by name. A change copies one path, so a
// snapshot is a pointer, and an update costs little however many servers there are.
type node struct {
	server      *Server
	priority    uint64
	size        int
	left, right *node
}

var treeSeed = maphash.MakeSeed()

func (n *node) len() int {
	if n == nil {
		return 0
	}
	return n.size
}

func (n *node) with(left, right *node) *node {
	return &node{n.server, n.priority, 1 + left.len() + right.len(), left, right}
}

func (n *node) get(name string) *Server {
	for n != nil {
		switch here := n.server.Name(); {
		case name < here:
			n = n.left
		case name > here:
			n = n.right
		default:
			return n.server
		}
	}
	return nil
}

// set returns the tree with the name's server replaced, or with nil removed.
func (n *node) set(name string, s *Server) *node {
	below, above := n.split(name)
	if s != nil {
		below = join(below, &node{server: s, priority: maphash.String(treeSeed, name), size: 1})
	}
	return join(below, above)
}

// split returns the servers before name and those after it.
func (n *node) split(name string) (below, above *node) {
	if n == nil {
		return nil, nil
	}
	switch here := n.server.Name(); {
	case name < here:
		below, above = n.left.split(name)
		return below, n.with(above, n.right)
	case name > here:
		below, above = n.right.split(name)
		return n.with(n.left, below), above
	default:
		return n.left, n.right
	}
}

func join(below, above *node) *node {
	switch {
	case below == nil:
		return above
	case above == nil:
		return below
	case below.priority > above.priority:
		return below.with(below.left, join(below.right, above))
	default:
		return above.with(join(below, above.left), above.right)
	}
}

func (n *node) walk(yield func(*Server) bool) bool {
	return n == nil || n.left.walk(yield) && yield(n.server) && n.right.walk(yield)
}
