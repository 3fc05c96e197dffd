package budget

// Places shares out a number of places, such as those for requests in hand, so that no
// caller can take them all. It is not safe for concurrent use.
type Places struct {
	free int
	held map[Claimant]int
}

// Claimant is who a request says it is from. One that lies is refused, and soon leaves its place.
type Claimant struct{ Tenant, Token string }

// NewPlaces returns n free places.
func NewPlaces(n int) *Places { return &Places{free: n, held: map[Claimant]int{}} }

// Take takes a place, unless the claimant has three for each that is left.
func (p *Places) Take(c Claimant) bool {
	if p.held[c] >= 3*p.free {
		return false
	}
	p.held[c]++
	p.free--
	return true
}

// Leave gives a place back.
func (p *Places) Leave(c Claimant) {
	p.free++
	p.held[c]--
	if p.held[c] == 0 {
		delete(p.held, c)
	}
}
