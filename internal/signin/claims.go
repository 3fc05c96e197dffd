package signin

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// statement is what the provider has said of a person.
type statement struct {
	Subject string `json:"subject"`
	Claims  claims `json:"claims"`
	// Refresh is the provider's refresh token, if it gave one.
	Refresh string `json:"refresh,omitempty"`
}

// claims has each claim's values as text. One inside an object is named by its path, as in
// realm_access.roles. An e-mail address is there only if it is verified, in lower case.
type claims map[string][]string

// readClaims takes the Claims method of a token, or of a userinfo answer.
func readClaims(source func(any) error) (claims, error) {
	var raw json.RawMessage
	if err := source(&raw); err != nil {
		return nil, err
	}
	c := claims{}
	for name, value := range gjson.ParseBytes(raw).Map() {
		c.add(name, value)
	}
	if email := c.one("email"); email != "" && c.one("email_verified") == "true" {
		c["email"] = []string{lowerASCII(email)}
	} else {
		delete(c, "email")
	}
	return c, nil
}

func (c claims) add(name string, value gjson.Result) {
	switch {
	case value.IsObject():
		for key, inner := range value.Map() {
			c.add(name+"."+key, inner)
		}
	case value.IsArray():
		for _, item := range value.Array() {
			c.add(name, item)
		}
	case value.Type != gjson.Null:
		c[name] = append(c[name], value.String())
	}
}

// one returns a claim's value if it has just one.
func (c claims) one(name string) string {
	if len(c[name]) != 1 {
		return ""
	}
	return c[name][0]
}

// set returns a claim's values in order, each once.
func (c claims) set(name string) []string {
	return slices.Compact(slices.Sorted(slices.Values(c[name])))
}

// lowerASCII leaves other letters alone: some of them have an ASCII letter as their lower case.
func lowerASCII(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
