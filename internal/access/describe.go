package access

import "github.com/toolberth/toolberth/internal/seal"

// Describe reads a token's value in the state bucket, to show it and not to enforce it.
// With an error the token has only its ID.
func Describe(key *seal.Key, id string, value []byte) (Token, error) {
	s, _, err := decode(key, id, value)
	s.ID = id
	return s.Token, err
}
