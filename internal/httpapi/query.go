package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
)

// parameter is a query parameter that a route takes. Its type is one of JSON Schema's.
type parameter struct{ name, typ, about string }

// query is a request's parameters, each of which is known to be of its type.
type query struct{ url.Values }

// readQuery refuses what the route does not take: a misspelt dryRun must not be a real one.
func readQuery(r *http.Request, taken []parameter) (query, error) {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return query{}, badRequest("reading the query: %v", err)
	}
	for name, given := range values {
		i := slices.IndexFunc(taken, func(p parameter) bool { return p.name == name })
		_, notNumber := strconv.ParseUint(given[0], 10, 63)
		switch {
		case i < 0:
			return query{}, badRequest("this route takes no parameter %.100q", name)
		case len(given) > 1:
			return query{}, badRequest("%s is given twice", name)
		case taken[i].typ == "boolean" && given[0] != "true" && given[0] != "false":
			return query{}, badRequest("%s must be true or false", name)
		case taken[i].typ == "integer" && notNumber != nil:
			return query{}, badRequest("%s must be a whole number, 0 or more", name)
		}
	}
	return query{values}, nil
}

func (q query) flag(name string) bool { return q.Get(name) == "true" }

func (q query) number(name string) uint64 {
	n, _ := strconv.ParseUint(q.Get(name), 10, 63) // it was checked, or is missing
	return n
}
