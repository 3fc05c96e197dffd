package dashboard

import (
	"net/http"
	"strings"
	"testing"

	"github.com/toolberth/toolberth/events"
	"github.com/toolberth/toolberth/internal/access"
	"github.com/toolberth/toolberth/internal/budget"
	"github.com/toolberth/toolberth/internal/testkit/waittest"
)

func TestACallFromThePageCountsAgainstTheBudget(t *testing.T) {
	t.Parallel()
	b := budget.New(budget.Least, 0)
	s := newSite(t, func(_ *site, o *Options) { o.Budget = b })
	s.add("acme", events.Spec{Name: "s"}, "big")
	u := s.user(access.Token{Role: access.Call})
	const route = "POST call?server=s&tool=big"
	is(t, u.want(http.StatusRequestEntityTooLarge, route, `{"pad":"`+strings.Repeat("x", budget.Least)+`"}`), "notRun", "true")
	is(t, u.want(http.StatusRequestEntityTooLarge, route, `{"bytes":2000000}`), "notRun", "")
	u.want(http.StatusOK, route, `{"bytes":200000}`)
	waittest.Until(t, "the budget to be empty", func() bool { return b.Stats().Used == 0 })
}
