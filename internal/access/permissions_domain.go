package access

import (
	"slices"

	"github.com/toolberth/toolberth/internal/store"
)

// InDomain returns the set for a user who names a JetStream domain. It keeps the plain
// subjects, since a server in that domain judges a request after it has taken the name off.
func (p Permissions) InDomain(domain string) Permissions {
	both := func(subjects []string) []string {
		all := slices.Clone(subjects)
		for _, subject := range subjects {
			if named := store.InDomain(domain, subject); named != subject {
				all = append(all, named)
			}
		}
		return all
	}
	p.Publish = Subjects{Allow: both(p.Publish.Allow), Deny: both(p.Publish.Deny)}
	return p
}
