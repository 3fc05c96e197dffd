package dashboard

import (
	"log/slog"
	"net/http"

	"github.com/toolberth/toolberth/internal/admin"
)

// toolsets answers with the tenant's tool sets, as far as the viewer may know them.
func (d *Dashboard) toolsets(w http.ResponseWriter, r *http.Request) {
	v := viewerOf(r)
	c, err := d.options.Clients(r.Context(), v.Tenant)
	if err != nil {
		fail(w, err)
		return
	}
	sets, err := admin.NewToolsets(v.Caller, d.options.Store, d.options.Key, slog.New(slog.DiscardHandler)).List(r.Context(), c.Snapshot())
	if err != nil {
		fail(w, err)
		return
	}
	reply(w, http.StatusOK, sets)
}
