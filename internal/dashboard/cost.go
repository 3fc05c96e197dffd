package dashboard

import (
	"log/slog"
	"net/http"

	"github.com/toolberth/toolberth/internal/admin"
	"github.com/toolberth/toolberth/internal/gateway"
)

// cost answers with what the viewer's servers and tool sets take of a model's context.
func (d *Dashboard) cost(w http.ResponseWriter, r *http.Request) {
	v := viewerOf(r)
	sets, err := admin.NewToolsets(v.Caller, d.options.Store, d.options.Key, slog.New(slog.DiscardHandler)).ToMeasure(r.Context())
	if err != nil {
		fail(w, err)
		return
	}
	cost, err := d.options.Cost(r.Context(), v.Caller, gateway.CostQuery{Toolsets: sets})
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, http.StatusOK, cost)
}
