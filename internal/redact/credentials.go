package redact

import (
	"encoding/base64"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/environ"
	"github.com/toolberth/toolberth/internal/rawjson"
)

// credentials are the values in an endpoint that are struck.
type credentials struct {
	// secret values are struck from everything. Doubtful ones look like plain words, but a
	// password can too: they are struck from what others than admins can read.
	secret, doubtful secretList
	// public values are struck from nothing, wherever they came from.
	public []string
}

func credentialsOf(e *events.Endpoint) credentials {
	var c credentials
	for name, value := range e.Headers {
		c.addHeader(name, value)
	}
	for name, value := range e.Env {
		c.addVariable(name, value)
	}
	c.addArguments(e.Args)
	if strings.ContainsAny(e.Command, " =") { // a whole command line, by mistake
		c.addArgument("", e.Command)
	}
	c.addURL(e.URL, &c.secret)
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"} {
		c.addURL(os.Getenv(name), &c.secret)
		c.addURL(os.Getenv(strings.ToLower(name)), &c.secret)
	}
	if e.OAuth != nil {
		c.secret.add(e.OAuth.ClientSecret, minSecret)
	}
	for _, value := range e.Secrets {
		if !slices.Contains(c.public, value) {
			c.secret.add(value, 1)
		}
	}
	// To strike a word that is also part of a path would spoil the path.
	c.doubtful = slices.DeleteFunc(c.doubtful, func(word string) bool {
		return slices.ContainsFunc(e.Args, func(arg string) bool { return isPath(arg) && strings.Contains(arg, word) })
	})
	slices.Sort(c.secret)
	c.secret = slices.Compact(c.secret)
	return c
}

func (c *credentials) addHeader(name, value string) {
	c.addWhole(name, value)
	for part := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' || r == ',' }) {
		c.addWhole(name, part[strings.IndexAny(part, "=")+1:])
	}
}

// addVariable takes any value for a secret, unless it only says where something is.
func (c *credentials) addVariable(name, value string) {
	if !c.addIfOrdinary(name, value) {
		c.addWhole(name, value)
	}
}

// addIfOrdinary reports whether a value is no secret as a whole, and then adds the parts
// of it that are.
func (c *credentials) addIfOrdinary(name, value string) bool {
	switch {
	case publicName.MatchString(name):
		c.public = append(c.public, value)
	case environ.IsPossibleSecretName(name) && !placeName.MatchString(name):
		return modeWord.MatchString(value)
	case isURL(value):
		c.addURL(value, &c.doubtful)
	case !isPath(value):
		return modeWord.MatchString(value)
	}
	return true
}

// addWhole adds a value, and the parts of it that could be printed alone.
func (c *credentials) addWhole(name, value string) {
	c.secret.addNamed(name, value)
	c.addURL(strings.TrimSpace(value), &c.secret)
	c.addPairs(value)
}

func (c *credentials) addArguments(args []string) {
	flag := ""
	for _, arg := range args {
		if plainFlag.MatchString(arg) {
			flag = arg
			continue
		}
		c.addArgument(flag, arg)
		flag = ""
	}
}

// addArgument adds what is marked as a credential, by its flag or by a name inside it, and
// what looks like one.
func (c *credentials) addArgument(flag, arg string) {
	name, value, isPair := strings.Cut(arg, "=")
	switch {
	case headerFlag.MatchString(flag) && strings.Contains(arg, ":") && !isURL(arg):
		name, value, _ = strings.Cut(arg, ":")
		c.addHeader(name, value)
	case isPair && plainFlag.MatchString(name):
		c.addArgument(name, value)
	case c.addIfOrdinary(flag, arg):
	case environ.IsPossibleSecretName(flag) || userFlag.MatchString(flag) && strings.Contains(arg, ":"):
		c.addWhole(flag, arg)
		c.secret.add(arg[strings.IndexAny(arg, "=:")+1:], minSecret)
	case strings.ContainsAny(arg, " \t\n\"';"): // a shell's line, JSON or a connection string
		c.addPairs(arg)
		c.addArguments(strings.FieldsFunc(arg, func(r rune) bool { return strings.ContainsRune(" \t\r\n\"';,{}[]", r) }))
	case isPair && variableName.MatchString(name) && strings.Trim(value, "=") != "":
		c.addVariable(name, value)
	case isPackage(arg):
	case looksLikeCredential(arg) || wordAndDigits.MatchString(arg):
		c.addWhole(flag, arg)
		c.secret.add(arg[strings.IndexAny(arg, "=:")+1:], minValue)
	default:
		c.addPairs(arg)
		c.doubtful.add(arg, minValue)
	}
}

// addPairs adds the values that have a telling name inside a longer text.
func (c *credentials) addPairs(text string) {
	for _, m := range namedPair.FindAllStringSubmatch(text, -1) {
		if name, value := m[1], m[2]+m[3]+m[4]; environ.IsPossibleSecretName(name) && !c.addIfOrdinary(name, value) {
			c.secret.addNamed(name, value)
		}
	}
}

// addURL adds a URL's credentials. Other values of its query go to the given list.
func (c *credentials) addURL(raw string, query *secretList) {
	if !isURL(raw) {
		return
	}
	if m := userInfo.FindStringSubmatch(raw); m != nil { // as written, even if it does not parse
		c.secret.add(m[1], minSecret)
	}
	u, err := url.Parse(raw)
	if err != nil {
		c.secret.add(raw, minValue)
		return
	}
	if u.User != nil {
		password, _ := u.User.Password()
		c.secret.add(password, minSecret)
		c.secret.add(base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)), minValue)
		if password == "" {
			c.secret.add(u.User.Username(), minValue)
		}
		c.addPart(u.User.Username(), &c.doubtful)
	}
	for part := range strings.SplitSeq(u.Path+"/"+u.EscapedPath(), "/") {
		c.addPart(part, &c.doubtful)
	}
	for pair := range strings.SplitSeq(u.RawQuery+"&"+u.EscapedFragment(), "&") {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			value = name
		}
		plain, _ := url.QueryUnescape(value) // "" if it is not an encoding of anything
		switch {
		case c.addIfOrdinary(name, plain):
		case environ.IsPossibleSecretName(name):
			c.secret.add(value, minSecret)
			c.secret.add(plain, minSecret)
		default:
			c.addPart(value, query)
			c.addPart(plain, query)
		}
	}
}

// addPart adds a part of a URL as a secret if it looks like one, and else to the given list.
func (c *credentials) addPart(part string, otherwise *secretList) {
	if looksLikeCredential(part) {
		otherwise = &c.secret
	}
	otherwise.add(part, minValue)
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

// addNamed adds a value and its lines. A telling name makes a shorter one count.
func (l *secretList) addNamed(name, value string) {
	shortest := minValue
	if environ.IsPossibleSecretName(name) {
		shortest = minSecret
	}
	l.add(value, shortest)
	for line := range strings.Lines(value) {
		l.add(line, minValue)
	}
	if words := strings.Fields(value); len(words) == 2 { // such as "Bearer" and a token
		l.add(words[1], shortest)
	}
}
