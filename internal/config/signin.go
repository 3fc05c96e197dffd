package config

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/internal/config/conceal"
	"github.com/toolberth/toolberth/internal/config/disk"
	"github.com/toolberth/toolberth/internal/config/expand"
	"github.com/toolberth/toolberth/internal/config/tree"
)

// SignIn is a --sign-in file, as it is written. Its values are for its user to judge.
type SignIn struct {
	Issuer, ClientID, ClientSecret string
	Audience, GroupsClaim, MaxAge  string
	Scopes                         []string
	Access                         []AccessRule
}

// AccessRule gives rights to those whose claims match.
type AccessRule struct {
	Line int
	// Match has globs for each claim.
	Match              map[string][]string
	Tenant, Role, Rate string
	Servers, Tools     []string
	Toolset            string
}

// LoadSignIn reads a --sign-in file in JSON, YAML or TOML. It says who may do what, so
// unlike in a file of servers nothing is skipped or guessed. Its errors leave the path to the caller.
func LoadSignIn(path string) (*SignIn, error) {
	data, err := disk.Read(path)
	if err != nil {
		return nil, err
	}
	root, _, err := tree.Parse(filepath.Ext(path), data)
	if err != nil {
		return nil, err
	}
	s, r := new(SignIn), &strictReader{dir: filepath.Dir(path)}
	r.object(tree.Member{Key: "the file", Line: 1, Value: root}, map[string]func(tree.Member){
		"issuer": r.reference(&s.Issuer), "clientId": r.reference(&s.ClientID), "clientSecret": r.reference(&s.ClientSecret),
		"audience": r.reference(&s.Audience), "groupsClaim": r.text(&s.GroupsClaim), "maxAge": r.text(&s.MaxAge),
		"scopes": r.texts(&s.Scopes),
		"access": func(m tree.Member) {
			if !m.Value.Is(tree.List) {
				r.fail(m, "must be a list of rules")
				return
			}
			for _, item := range m.Value.Items {
				s.Access = append(s.Access, r.rule(tree.Member{Key: "a rule", Line: item.Line, Value: item}))
			}
		},
	})
	return s, r.err
}

// strictReader keeps the first fault of a file.
type strictReader struct {
	dir string
	err error
}

func (r *strictReader) fail(m tree.Member, format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf("line %d: %s %s", m.Line, m.Key, fmt.Sprintf(format, args...)))
}

func (r *strictReader) rule(m tree.Member) AccessRule {
	rule := AccessRule{Line: m.Line, Match: map[string][]string{}}
	r.object(m, map[string]func(tree.Member){
		"tenant": r.text(&rule.Tenant), "role": r.text(&rule.Role), "rate": r.text(&rule.Rate),
		"servers": r.texts(&rule.Servers), "tools": r.texts(&rule.Tools), "toolset": r.text(&rule.Toolset),
		"match": func(m tree.Member) {
			for _, claim := range r.members(m) {
				var globs []string
				r.texts(&globs)(claim)
				rule.Match[claim.Key] = globs
			}
		},
	})
	return rule
}

// members returns those of an object in which no key comes twice.
func (r *strictReader) members(m tree.Member) []tree.Member {
	if !m.Value.Is(tree.Object) {
		r.fail(m, "must have keys and values")
		return nil
	}
	seen := map[string]bool{}
	for _, each := range m.Value.Members {
		if seen[each.Key] {
			r.fail(each, "is given twice")
		}
		seen[each.Key] = true
	}
	return m.Value.Members
}

func (r *strictReader) object(m tree.Member, readers map[string]func(tree.Member)) {
	for _, each := range r.members(m) {
		if read := readers[each.Key]; read != nil {
			read(each)
			continue
		}
		keys := slices.Sorted(maps.Keys(readers))
		r.fail(each, "is not a key of %s, which has %s", m.Key, strings.Join(keys, ", "))
	}
}

func (r *strictReader) text(into *string) func(tree.Member) {
	return func(m tree.Member) {
		if !m.Value.Is(tree.Scalar) || m.Value.Text == "" {
			r.fail(m, "must be text that is not empty")
			return
		}
		*into = m.Value.Text
	}
}

// texts reads a list, or one text as a list.
func (r *strictReader) texts(into *[]string) func(tree.Member) {
	return func(m tree.Member) {
		items := []*tree.Node{m.Value}
		if m.Value.Is(tree.List) {
			items = m.Value.Items
		}
		*into = make([]string, len(items))
		for i, item := range items {
			r.text(&(*into)[i])(tree.Member{Key: m.Key, Line: m.Line, Value: item})
		}
	}
}

// reference reads a text that may be ${NAME}, ${env:NAME} or ${file:PATH}.
func (r *strictReader) reference(into *string) func(tree.Member) {
	return func(m tree.Member) {
		r.text(into)(m)
		if expand.IsShellForm(*into) {
			r.fail(m, "is written as for a shell, which this file does not fill in; write ${VARIABLE} or ${file:PATH}, also for a value that only looks so")
		}
		if !strings.Contains(*into, "${") {
			return
		}
		inner, opened := strings.CutPrefix(*into, "${")
		inner, closed := strings.CutSuffix(inner, "}")
		path, isFile := strings.CutPrefix(inner, "file:")
		name := strings.TrimPrefix(inner, "env:")
		switch {
		case opened && closed && isFile:
			*into = r.file(m, path)
		case opened && closed && conceal.IsVariableName(name):
			*into = strings.TrimSpace(os.Getenv(name))
			if *into == "" {
				r.fail(m, "needs the variable %s, which is not set", name)
			}
		default:
			r.fail(m, "must be plain text, or one ${VARIABLE} or ${file:PATH} alone")
		}
	}
}

func (r *strictReader) file(m tree.Member, path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.dir, path)
	}
	data, err := disk.ReadRegular(path)
	if err == nil {
		data, err = tree.Decode(data)
	}
	text := strings.TrimSpace(string(data))
	if err == nil && text == "" {
		err = tree.ErrEmpty
	}
	if err != nil {
		r.fail(m, "needs the file %s: %v", path, err)
	}
	return text
}
