package conceal

import (
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/lazyregexp"
)

var (
	plainWord = lazyregexp.New(`^(run|exec|serve|start|stdio|sse|http|tool|x|dlx|/c|true|false|npx|uvx|node|` +
		`@[a-z0-9-]+/[a-z0-9.-]+(@[\w.^~-]+)?|([a-z.-]+[/_-])*mcp([/_.-][a-z-]+)*([@:](latest|[\d.]+))?|[a-z_./-]+\.(js|mjs|ts|py|jar|sh))$`)
	plainSegment = lazyregexp.New(`^(|mcp|sse|api|http|stream|messages?|v\d{1,2})$`)
	urlParts     = lazyregexp.New(`(?s)^([A-Za-z][\w+.-]*://)(.*@)?([^/?#]*)([^?#]*)(\?[^#]*)?(#.*)?$`)
	plainHost    = lazyregexp.New(`^([\w.${}*-]+|\[[\da-fA-F:.]+\])(:(\d{1,5}|\$\{\w+\}))?$`)
)

// Mask hides the values of one entry.
type Mask struct {
	origins map[string]string
	known   *strings.Replacer
	dir     string
}

// Mask returns the mask for an entry whose relative paths start at dir.
func (s *Secrets) Mask(dir string) Mask {
	secrets := s.List()
	// The longest goes first, in case one secret is part of another.
	slices.SortStableFunc(secrets, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range secrets {
		// A very short one is hidden only where it is a whole value.
		if len(secret) > 3 {
			pairs = append(pairs, secret, s.shownAs[secret])
		}
	}
	return Mask{s.shownAs, strings.NewReplacer(pairs...), dir}
}

// Known hides only the known secrets in text.
func (m Mask) Known(text string) string { return m.known.Replace(text) }

func (m Mask) isPath(path string) bool { return disk.Exists(disk.Resolve(m.dir, path)) }

// Command allows for a command line that was taken for a path with spaces.
func (m Mask) Command(command string) string {
	shown := m.known.Replace(command)
	if first, _, ok := strings.Cut(shown, " "); ok && !m.isPath(command) && !disk.IsWindowsProgram(command) {
		return first + " " + Hidden
	}
	if name, _, ok := strings.Cut(shown, "="); ok {
		return name + "=" + Hidden
	}
	return shown
}

// Args keeps the arguments that are plainly no secret, and the names of flags.
func (m Mask) Args(args []string) []string {
	var shown []string
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if _, known := m.origins[arg]; ok && !known && value != "" && value != "=" && (IsFlag(name) || LooksLikeName(name)) {
			shown = append(shown, m.known.Replace(name)+"="+m.argument(value))
		} else {
			shown = append(shown, m.argument(arg))
		}
	}
	return shown
}

func (m Mask) argument(value string) string {
	if origin, ok := m.origins[value]; ok {
		return origin
	}
	switch {
	case urlParts.MatchString(value):
		return m.URL(value)
	case value == "" || IsFlag(value) || plainWord.MatchString(value) || m.isPath(value):
		return m.known.Replace(value)
	}
	return Hidden
}

// URL keeps the scheme, the host, the usual path segments and the query's names.
func (m Mask) URL(address string) string {
	if origin, ok := m.origins[address]; ok || address == "" {
		return origin
	}
	parts := urlParts.FindStringSubmatch(m.known.Replace(address))
	// An "@" after the host may belong to a password or to the path, and there
	// is no telling which part is the host.
	if parts == nil || !plainHost.MatchString(parts[3]) || strings.ContainsAny(parts[2], "/?#") {
		return Hidden
	}
	shown := parts[1]
	if parts[2] != "" {
		shown += Hidden + "@"
	}
	segments := strings.Split(parts[4], "/")
	for i, segment := range segments {
		if !plainSegment.MatchString(segment) {
			segments[i] = Hidden
		}
	}
	shown += parts[3] + strings.Join(segments, "/")
	if parts[5] == "" {
		return shown
	}
	pairs := strings.Split(parts[5][1:], "&")
	for i, pair := range pairs {
		pairs[i] = Hidden
		if name, value, _ := strings.Cut(pair, "="); value != "" && value != "=" && IsPlainName(name) {
			pairs[i] = name + "=" + Hidden
		}
	}
	return shown + "?" + strings.Join(pairs, "&")
}
