// Package redact strikes a server's secrets from text: its errors, its output, and its own
// URL or command. It finds them in the endpoint, by their names and their shapes.
package redact

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/toolberth/toolberth/events"
)

const (
	struck = "[secret]"
	// Any configured value may be a secret, but striking every "1" and "true"
	// would leave nothing to read. Values known to be secret may be shorter.
	minValue, minSecret = 6, 3
	maxQuote            = 400
	keptTokens          = 4
)

// Secrets strikes an endpoint's secrets from text. It works out what they are
// only when there is something to strike, which most connections never have.
type Secrets struct {
	endpoint *events.Endpoint
	// forAdmins leaves the doubtful values in.
	forAdmins bool

	once  sync.Once
	fixed []string

	mu      sync.Mutex
	tokens  []string // the latest bearer tokens
	cookies []Cookie
	// forwarded has the values of the headers of the calls under way.
	forwarded []string
}

// New returns the secrets of an endpoint, which must not change afterwards.
func New(e *events.Endpoint) *Secrets { return &Secrets{endpoint: e} }

// ForAdmins returns the secrets of the endpoint alone, less the values that look like plain words.
func (s *Secrets) ForAdmins() *Secrets { return &Secrets{endpoint: s.endpoint, forAdmins: true} }

// Cookie is one that the server has set.
type Cookie struct{ Name, Value string }

// SetCookies replaces the cookies that are struck.
func (s *Secrets) SetCookies(cookies []Cookie) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cookies = cookies
}

// AddToken has a bearer token struck, until several newer ones have followed it.
func (s *Secrets) AddToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.tokens, token) {
		s.tokens = append(s.tokens[max(0, len(s.tokens)+1-keptTokens):], token)
	}
}

func (s *Secrets) all() []string {
	s.once.Do(func() {
		found := credentialsOf(s.endpoint)
		s.fixed = found.secret
		if !s.forAdmins {
			s.fixed = append(s.fixed, found.doubtful...)
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	all := secretList(slices.Concat(s.fixed, s.tokens, s.forwarded))
	for _, cookie := range s.cookies {
		all.addNamed(cookie.Name, cookie.Value)
	}
	return all
}

// During has a call's headers struck until the returned function is called.
func (s *Secrets) During(headers map[string]string) (end func()) {
	values := slices.DeleteFunc(slices.Collect(maps.Values(headers)), func(value string) bool { return len(value) < minSecret })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forwarded = append(s.forwarded, values...)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, value := range values {
			i := slices.Index(s.forwarded, value)
			s.forwarded = slices.Delete(s.forwarded, i, i+1)
		}
	}
}

// Margin is how much text before a cut is needed to see a secret that spans it.
func (s *Secrets) Margin() (longest int) {
	for _, secret := range s.all() {
		longest = max(longest, len(secret))
	}
	return longest
}

// Strike returns text[from:] without secrets: also without those that overlap,
// that begin before from, or whose rest has not been written yet.
func (s *Secrets) Strike(text string, from int) string {
	hidden := make([]bool, len(text))
	for _, secret := range s.all() {
		done := 0
		hide := func(start, end int) {
			for done = max(done, start); done < end; done++ {
				hidden[done] = true
			}
		}
		for at := 0; ; at++ {
			i := strings.Index(text[at:], secret)
			if i < 0 {
				break
			}
			at += i
			hide(at, at+len(secret))
		}
		for n := min(len(secret)-1, len(text)); n > minSecret; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				hide(len(text)-n, len(text))
				break
			}
		}
	}
	var b strings.Builder
	for i := from; i < len(text); i++ {
		if !hidden[i] {
			b.WriteByte(text[i])
		} else if i == from || !hidden[i-1] {
			b.WriteString(struck)
		}
	}
	return b.String()
}

// StrikeWhole strikes a text that is complete, so that its end is not the start of a secret.
func (s *Secrets) StrikeWhole(text string) string {
	return strings.TrimSuffix(s.Strike(text+"\x00", 0), "\x00")
}

// Quote makes a server's or a library's words fit for an error message.
func (s *Secrets) Quote(text string) string {
	text = s.Strike(text[:min(len(text), 4*maxQuote+s.Margin())], 0)
	text = strings.Join(strings.Fields(Printable(text)), " ")
	if len(text) > maxQuote {
		text = strings.ToValidUTF8(text[:maxQuote], "") + "…"
	}
	return text
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[a-zA-Z]")

// Printable removes what a terminal would act on.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, colour.ReplaceAllString(text, ""))
}
