package redact

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/lazyregexp"
)

// These tell a credential from an ordinary value, by its name and by its shape.
var (
	// A placeName, such as --token-file or AUTH_URL, says where a secret is and is none itself.
	placeName = lazyregexp.New(`(?i)(file|path|dir|home|credentials|(auth[a-z]*|token)[_-]?(url|uri|endpoint|server|issuer))$`)
	// Values with a publicName are the open parts of a login link.
	publicName = lazyregexp.New(`(?i)(client[_-]?id|tenant[_-]?id|redirect[_-]?ur[il]|scopes?)$`)
	modeWord   = lazyregexp.New(`(?i)^(true|false|none|oauth2?|basic|bearer|token|browser|device|login|production|development|verbose|warning|localhost|127\.0\.0\.1|0\.0\.0\.0)$`)

	plainFlag    = lazyregexp.New(`^(--?|-[a-zA-Z]|--[a-z][a-zA-Z._-]*|-[a-z]+(-[a-z]+)+|-(token|key|apikey|secret|password))$`)
	headerFlag   = lazyregexp.New(`^(-H|--headers?)$`)
	userFlag     = lazyregexp.New(`^(-u|--user)$`)
	variableName = lazyregexp.New(`^[A-Za-z_][\w.-]{0,60}$`)
	namedPair    = lazyregexp.New(`([\w.-]+)["']?\s*[=:]\s*(?:"([^"]*)"|'([^']*)'|((?:Bearer |Basic )?[^\s"';,&{}]+))`)

	urlShape = lazyregexp.New(`^[A-Za-z][\w+.-]*://[^\s;]+$`)
	userInfo = lazyregexp.New(`://[^/:@]*:(.*)@`)
	// Base64 can start with a slash too, but seldom with a folder's name.
	rootedPath   = lazyregexp.New(`^(\.\.?$|(\.\.?|~)[/\\]|[A-Za-z]:[/\\]|\\\\|/([a-z._][a-z0-9._-]*|[A-Z][a-z]+)(/|$))`)
	fileName     = lazyregexp.New(`^[\w@./\\-]+\.(c?js|mjs|ts|py|rb|sh|jar|dll|exe|jsonc?|ya?ml|toml|ini|env|db|sqlite3?|md|txt)$`)
	packageShape = lazyregexp.New(`^(@[a-z0-9._-]+/[a-z0-9._-]+|([a-z0-9._-]+[/._-])?(mcp|server)([/._-][a-z0-9./_-]+)?)((@|:|==)[\w.^~+-]+)?$`)

	piecePattern  = lazyregexp.New(`[^-_./:@=+~^, ]+`)
	plainPiece    = lazyregexp.New(`^(\d{0,5}|[A-Z]{1,12}|[a-z]{1,24}|([A-Z]?[a-z]{2,15})([A-Z][a-z]{2,15}){0,3}|[a-z]{1,9}\d{1,3}[a-z]{0,2})$`)
	unspeakable   = lazyregexp.New(`(?i)[bcdfghjklmnpqrstvwxz]{6}`)
	tellingWord   = lazyregexp.New(`(?i)secret|passw|apikey|.token|token.|^(sk|pk|rk|gh[pousr]|glpat|xox.|key)[_-]`)
	wordAndDigits = lazyregexp.New(`^(-?[a-z]+\d+[a-z]*)$`)
)

func isURL(value string) bool { return urlShape.MatchString(value) }

// isPath accepts no command line that only starts with a path.
func isPath(value string) bool {
	return fileName.MatchString(value) ||
		rootedPath.MatchString(value) && !strings.ContainsAny(value, "=\n") && !strings.Contains(value, " -") && !strings.Contains(value, "://")
}

func isPackage(value string) bool {
	return packageShape.MatchString(value) && (value[0] == '@' || isPlain(value)) || strings.HasPrefix(value, "python3")
}

// isPlain reports whether a value is made of words, short numbers and names such as "k8s".
func isPlain(value string) bool {
	return !slices.ContainsFunc(piecePattern.FindAllString(value, -1), func(piece string) bool {
		return !plainPiece.MatchString(piece) || unspeakable.MatchString(piece)
	})
}

func looksLikeCredential(value string) bool { return !isPlain(value) || tellingWord.MatchString(value) }
