package dashboard

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed ui
var files embed.FS

// mediaTypes are fixed, since the system's table can be wrong, and a browser runs
// no module of the wrong type.
var mediaTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// serveFiles adds a route for each of the page's files, which need no token.
func serveFiles(mux *http.ServeMux) {
	entries, _ := files.ReadDir("ui") // embedded files cannot fail to be read
	for _, entry := range entries {
		name := "ui/" + entry.Name()
		content, _ := files.ReadFile(name)
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
		route := name
		if entry.Name() == "index.html" {
			route = "{$}"
		}
		mux.HandleFunc("GET /"+route, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", mediaTypes[path.Ext(name)])
			w.Header().Set("Cache-Control", "no-cache")
			w.Header().Set("ETag", tag)
			http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
		})
	}
}
