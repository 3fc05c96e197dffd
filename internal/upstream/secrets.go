package upstream

import (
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

// secrets strikes an endpoint's secrets from text. It works out what they are
// only when there is something to strike, which most connections never have.
type secrets struct {
	endpoint *events.Endpoint
	// forAdmins leaves the doubtful values in.
	forAdmins bool

	once  sync.Once
	fixed []string

	mu      sync.Mutex
	tokens  []string // the latest bearer tokens
	cookies []namedValue
	// forwarded has the values of the headers of the calls under way.
	forwarded []string
}

type namedValue struct{ name, value string }

func (s *secrets) setCookies(cookies []namedValue) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cookies = cookies
}

func (s *secrets) addToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Contains(s.tokens, token) {
		s.tokens = append(s.tokens[max(0, len(s.tokens)+1-keptTokens):], token)
	}
}

func (s *secrets) all() []string {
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
		all.addNamed(cookie.name, cookie.value)
	}
	return all
}

// margin is how much text before a cut is needed to see a secret that spans it.
func (s *secrets) margin() (longest int) {
	for _, secret := range s.all() {
		longest = max(longest, len(secret))
	}
	return longest
}

// strike returns text[from:] without secrets: also without those that overlap,
// that begin before from, or whose rest has not been written yet.
func (s *secrets) strike(text string, from int) string {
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

// quote makes a server's or a library's words fit for an error message.
func (s *secrets) quote(text string) string {
	text = s.strike(text[:min(len(text), 4*maxQuote+s.margin())], 0)
	text = strings.Join(strings.Fields(printable(text)), " ")
	if len(text) > maxQuote {
		text = strings.ToValidUTF8(text[:maxQuote], "") + "…"
	}
	return text
}

var colour = regexp.MustCompile("\x1b\\[[0-9;]*[a-zA-Z]")

// printable removes what a terminal would act on.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, colour.ReplaceAllString(text, ""))
}
