package upstream

import (
	"encoding/base64"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/rawjson"
)

const (
	struck = "[secret]"
	// Any configured value may be a secret, but striking every "1" and "true"
	// would leave nothing to read. Values known to be secret may be shorter.
	minValue, minSecret = 6, 3
	maxQuote            = 400
	keptTokens          = 4
)

var (
	plainFlag  = regexp.MustCompile(`^(-[a-zA-Z]|--[a-z-]+)$`)
	secretName = regexp.MustCompile(`(?i)key|token|secret|pass|pwd|auth|cred|cookie`)
)

// secrets strikes an endpoint's secrets from text. It works out what they are
// only when there is something to strike, which most connections never have.
type secrets struct {
	endpoint *events.Endpoint

	once  sync.Once
	fixed []string

	mu      sync.Mutex
	tokens  []string // the latest bearer tokens
	cookies []namedValue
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
	s.once.Do(func() { s.fixed = secretsOf(s.endpoint) })
	s.mu.Lock()
	defer s.mu.Unlock()
	all := secretList(slices.Concat(s.fixed, s.tokens))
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

func secretsOf(e *events.Endpoint) []string {
	var l secretList
	for _, value := range e.Secrets {
		l.add(value, 1)
	}
	for name, value := range e.Headers {
		l.addNamed(name, value)
		for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' || r == ',' }) {
			l.addNamed(name, part[strings.IndexAny(part, "=")+1:])
		}
	}
	for name, value := range e.Env {
		l.addNamed(name, value)
	}
	flag := ""
	for _, arg := range e.Args {
		if plainFlag.MatchString(arg) {
			flag = arg
			continue
		}
		l.addNamed(flag, arg)
		if i := strings.IndexAny(arg, "=:"); i >= 0 {
			l.addNamed(arg[:i], arg[i+1:])
		}
		flag = ""
	}
	l.addURL(e.URL)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		l.addURL(os.Getenv(name))
		l.addURL(os.Getenv(strings.ToLower(name)))
	}
	if e.OAuth != nil {
		l.add(e.OAuth.ClientSecret, minSecret)
	}
	slices.Sort(l)
	return slices.Compact(l)
}

type secretList []string

// add adds a value, in the encodings in which programs print it.
func (l *secretList) add(value string, shortest int) {
	if value = strings.TrimSpace(value); len(value) < shortest {
		return
	}
	quoted := rawjson.AppendString(nil, value)
	*l = append(*l, value, url.QueryEscape(value), url.PathEscape(value), string(quoted[1:len(quoted)-1]))
}

// addNamed adds a header, variable or argument, and the parts of it that could be
// printed alone.
func (l *secretList) addNamed(name, value string) {
	shortest := minValue
	if secretName.MatchString(name) {
		shortest = minSecret
	}
	value = strings.TrimSpace(value)
	l.add(value, shortest)
	l.addURL(value)
	for line := range strings.Lines(value) {
		l.add(line, minValue)
	}
	if words := strings.Fields(value); len(words) == 2 { // such as "Bearer" and a token
		l.add(words[1], shortest)
	}
}

func (l *secretList) addURL(raw string) {
	u, err := url.Parse(raw)
	if err != nil || u.Host == "" {
		return
	}
	if u.User != nil {
		password, _ := u.User.Password()
		l.add(password, minSecret)
		l.add(u.User.Username(), minValue)
		l.add(base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)), minValue)
	}
	for part := range strings.SplitSeq(u.Path+"/"+u.EscapedPath(), "/") {
		l.add(part, minValue)
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			value = name
		}
		plain, _ := url.QueryUnescape(value) // "" if it is not an encoding of anything
		shortest := minValue
		if secretName.MatchString(name) {
			shortest = minSecret
		}
		l.add(value, shortest)
		l.add(plain, shortest)
	}
}
