package environ

import "github.com/toolberth/toolberth/internal/lazyregexp"

// A name can mark its value as a secret. There are three tests, from the strictest to the
// widest, since a wrong guess costs more in some places than in others. A new word usually
// belongs in all three.
var (
	// secretName matches whole words of a name, so that KEYMAP and AUTHOR are not secret.
	secretName = lazyregexp.New(`(?i)token|secret|passw|passphrase|credential|cookie|key$|_pwd$|(^|_)(keys?|pass|auth|authorization|pat|dsn|webhook|bearer)(_|$)`)
	// aboutSecret matches the names of settings that concern a secret, and are none.
	aboutSecret        = lazyregexp.New(`(?i)_(file|path|dir|sock|type|mode|method|provider|store|helper|name|user|username|host|region|scopes?)$`)
	likelySecretName   = lazyregexp.New(`(?i)token|secret|passw|pass$|pwd|key$|key[_-]|auth$|authorization|credential|bearer|cookie|signature|^sig$|(^|[_-])pat$|dsn`)
	possibleSecretName = lazyregexp.New(`(?i)key|token|secret|pass|pwd|auth|cred|cookie|bearer|webhook|signature|(^|[_-])(pat|pin|pw|sig|dsn)$`)

	commonplace = lazyregexp.New(`(?is)^(.{0,3}|\d{4,5}|true|false)$`)
)

// IsSecretName reports whether a variable's name marks its value as a secret. It is for a whole
// environment and for a client's headers, where most names are of something else.
func IsSecretName(name string) bool {
	return secretName.MatchString(name) && !aboutSecret.MatchString(name)
}

// IsLikelySecretName is for the variables, headers, flags and query keys in a config file.
func IsLikelySecretName(name string) bool { return likelySecretName.MatchString(name) }

// IsPossibleSecretName is for striking values from what a server says, where a wrong guess
// only hides a word.
func IsPossibleSecretName(name string) bool { return possibleSecretName.MatchString(name) }

// IsCommonplace reports whether a value turns up in any log by chance, and so is no secret.
func IsCommonplace(value string) bool { return commonplace.MatchString(value) }
