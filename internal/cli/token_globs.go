package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/config"
	"github.com/toolberth/toolberth/internal/glob"
	"github.com/toolberth/toolberth/internal/shell"
)

// warnOfIdleGlobs tells of the globs that make a new token useless for now.
func warnOfIdleGlobs(ctx context.Context, ui *console, conn connector, t access.Token) {
	if t.Servers == nil && t.Tools == nil {
		return
	}
	err := conn.withBackend(ctx, func(string) bool { return t.Tools != nil }, func(b backend) error {
		servers, err := b.Servers(ctx, true)
		if err != nil {
			return err
		}
		for _, remark := range idleGlobs(servers, t) {
			ui.errOut.Printf("%s\n", remark)
		}
		return nil
	})
	if err != nil {
		ui.errOut.Printf("warning: the token's globs could not be checked: %s\n", err.Error())
	}
}

// idleGlobs returns a remark on each of a token's globs that matches nothing now. While
// one of its servers has yet to list, a tool's glob may well be right, and gets only a note.
func idleGlobs(servers []admin.Server, t access.Token) (remarks []string) {
	var names []string
	var seen []admin.Server
	for _, s := range servers {
		names = append(names, s.Name)
		if t.Servers == nil || glob.Match(t.Servers, s.Name) {
			seen = append(seen, s)
		}
	}
	for _, pattern := range t.Servers {
		if !matchesAny(pattern, names) {
			remarks = append(remarks, fmt.Sprintf("warning: --server %s matches no server of tenant %q now%s", shell.Quote(pattern), t.Tenant, nearMiss(pattern, names)))
		}
	}
	tools := toolNames(seen...)
	unlisted := slices.IndexFunc(seen, func(s admin.Server) bool { return s.Runs && !s.Listed })
	for _, pattern := range t.Tools {
		if matchesAny(pattern, tools) {
			continue
		}
		remark := fmt.Sprintf("warning: --tool %s matches no tool of the token's servers now", shell.Quote(pattern))
		if unlisted >= 0 {
			remark = fmt.Sprintf("note: --tool %s cannot be checked yet, since server %q has not listed its tools", shell.Quote(pattern), seen[unlisted].Name)
		}
		remarks = append(remarks, remark+toolHint(servers, pattern, tools))
	}
	return remarks
}

func matchesAny(pattern string, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return glob.Match([]string{pattern}, name) })
}

func toolNames(servers ...admin.Server) (names []string) {
	for _, s := range servers {
		for _, tool := range s.Catalog.Tools {
			names = append(names, tool.Name)
		}
	}
	return names
}

// toolHint says what a glob that matches none of the tools may have been meant as.
func toolHint(servers []admin.Server, pattern string, tools []string) string {
	prefix, own, merged := strings.Cut(pattern, "__")
	for _, s := range servers {
		if matchesAny(pattern, toolNames(s)) {
			return fmt.Sprintf("; server %q has one, but no --server matches it", s.Name)
		}
		if merged && glob.Match([]string{prefix}, s.Name) {
			return fmt.Sprintf("; it takes a server's own names, so write --server %s --tool %s", shell.Quote(prefix), shell.Quote(own))
		}
		for name, renamed := range s.Filters.Rename {
			if glob.Match([]string{pattern}, renamed) {
				return fmt.Sprintf("; it takes a server's own names, and %q is %q renamed", renamed, name)
			}
		}
	}
	return nearMiss(pattern, tools)
}

// nearMiss suggests the name that a glob is a slip of. One that ends in a star is
// compared with the names' beginnings.
func nearMiss(pattern string, names []string) string {
	if strings.Contains(pattern, ",") {
		return "; repeat the flag for each glob, with no commas"
	}
	stem, starred := strings.CutSuffix(pattern, "*")
	star := ""
	if starred {
		star, names = "*", slices.Clone(names)
		for i, name := range names {
			names[i] = strings.ToValidUTF8(name[:min(len(name), len(stem))], "")
		}
	}
	if near := config.Nearest(stem, names); near != "" {
		return fmt.Sprintf("; did you mean %q?", near+star)
	}
	return ""
}
